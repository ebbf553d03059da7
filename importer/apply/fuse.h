/*
 * Redshift takes about as long over a small step as over a large one, so a backlog of small batches
 * would never shrink. This compacts a table's consecutive small steps into one, staged anew.
 */
#pragma once

#include "importer/apply/schedule.h"

typedef struct Fusion Fusion;

/* Borrows the Task items, whose files must have been validated. */
Fusion *fusion_new(Store *store, const GArray *tasks, Error *err);
/* Removes what it staged. */
void fusion_free(Fusion *fusion);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fusion, fusion_free)

/* Task items with the same effect, if all are applied in one transaction. */
const GArray *fusion_tasks(const Fusion *fusion);
