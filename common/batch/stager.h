/*
 * Encodes, compresses and uploads rows. A StagingArea is shared by all threads of a program and
 * uploads in the background within a fixed amount of memory; a Stager belongs to one thread.
 */
#pragma once

#include "common/batch/csv.h"
#include "common/batch/step.h"
#include "common/store/store.h"

typedef struct StagingArea StagingArea;
typedef struct Stager Stager;

/* Picks a NULL marker and an attempt id. Files go under `folder`, such as "data/<N>/". */
StagingArea *staging_new(Store *store, const char *folder);
void staging_free(StagingArea *area);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StagingArea, staging_free)

void staging_move(StagingArea *area, const char *folder);
/* A folder that nothing else uses, ending in "/". */
char *staging_new_folder(StagingArea *area);
const char *staging_null_marker(const StagingArea *area);
/* Writes the step's manifest, if it needs one, in the background. */
bool staging_add_manifest(StagingArea *area, Step *step, Error *err);
/* Waits until all that was begun before this call is in the store. */
bool staging_wait(StagingArea *area, Error *err);

/* Adds files to the step, which it borrows. */
Stager *stager_new(StagingArea *area, Step *step);
/* Before the first row: has another thread compress, for a caller that others are waiting on. */
void stager_compress_aside(Stager *stager);
void stager_free(Stager *stager);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stager, stager_free)

/* Takes step_field_count() cells. */
bool stager_write(Stager *stager, const Cell *cells, Error *err);
/* Takes one row that is already in the staged dialect, with the area's marker. */
bool stager_write_csv(Stager *stager, const char *row, size_t size, Error *err);
/* Closes the open files; staging_wait tells when they are stored. */
bool stager_finish(Stager *stager, Error *err);
