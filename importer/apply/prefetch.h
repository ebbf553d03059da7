/* Downloads and verifies files ahead of the applier, within a fixed amount of memory. */
#pragma once

#include "common/batch/reader.h"

typedef struct Prefetch Prefetch;

/* Borrows the StagedFile items, which are in the order in which they will be taken. */
Prefetch *prefetch_new(Store *store, const GPtrArray *files);
void prefetch_free(Prefetch *prefetch);

/* `*body` is the caller's, and NULL if the file is not the next on the list or `prefetch` is NULL.
 */
bool prefetch_take(Prefetch *prefetch, const StagedFile *file, GString **body, Error *err);
