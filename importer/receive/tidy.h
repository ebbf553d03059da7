/* Removes from the store what no target needs any more. */
#pragma once

#include "importer/receive/receipt.h"

typedef struct {
    const Config *config;
    Store *store;
    int64_t tidied; /* the files of batches up to this one are gone */
} Tidier;

/*
 * `own` is this importer's receipt; only its ledger matters with one target and no `store.retain`.
 * `known` may hold Batch items that then need no reading, or be NULL.
 */
bool tidy_batches(Tidier *tidier, const Receipt *own, const GPtrArray *known, Error *err);
/* What an importer that was killed left under scratch/. */
bool tidy_scratch(Store *store, Error *err);
