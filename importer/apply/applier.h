/* Applies batches to the target, exactly once. */
#pragma once

#include "importer/apply/schedule.h"

typedef struct {
    Target *target;
    Books *books;
    GPtrArray *helpers; /* Target */
} Applier;

Applier *applier_open(const Config *config, Store *store, TargetMode mode, Error *err);
void applier_free(Applier *applier);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Applier, applier_free)

/*
 * Applies the Batch items, which follow the ledger, in one transaction. Success means only that the
 * ledger has moved: `*applied` says how many of the first this importer applied, and is 0 if
 * another was quicker. After ERROR_TRANSIENT or ERROR_STOPPED the Applier is of no more use.
 */
bool applier_apply(Applier *applier, const GPtrArray *batches, guint *applied, Error *err);
/* Adds batch, table and a way out to a task's error. `task` may be NULL. Returns false. */
bool applier_describe_failure(const Task *task, Error *err);
