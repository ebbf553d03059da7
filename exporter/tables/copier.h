/*
 * Copies tables under one snapshot, on `source.workers` connections where the source allows,
 * publishing `gather` steps as it goes. The caller publishes each `replace`.
 */
#pragma once

#include "exporter/export.h"

typedef struct Copier Copier;

typedef enum { COPY_RUNNING, COPY_GATHERED, COPY_FAILED } CopyProgress;

/* Borrows a source that has begun its snapshot, until copier_free, and refers to the plans. */
Copier *copier_start(Export *export, Source *source, const GPtrArray *plans);
/* The same, with a Scope or NULL for each plan. */
Copier *copier_start_scoped(Export *export, Source *source, const GPtrArray *plans,
                            const GPtrArray *scopes);
/* Waits for the workers, after abandoning whatever is unfinished. */
void copier_free(Copier *copier);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Copier, copier_free)

/* `index` counts the plans. One table's failure leaves the others running. */
const char *copier_id(const Copier *copier, size_t index);
CopyProgress copier_progress(Copier *copier, size_t index, Error *failure);
/* Once this returns, no further step of that copy is published. */
void copier_abandon(Copier *copier, size_t index);
/* Waits at most this long, and tells whether no copy is running any more. */
bool copier_wait(Copier *copier, int64_t microseconds);
