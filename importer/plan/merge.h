/* Plans a `merge`: resolve unchanged cells, retire, insert. */
#pragma once

#include "importer/plan/plan.h"

/* What loading a step's rows showed. */
typedef struct {
    int64_t partial_rows; /* those with unchanged cells */
    bool removes;         /* a count is negative */
} StageFacts;

/*
 * The temporary table for a step's rows, whose first columns are their fields. It is named after
 * its definition, so steps that are alike can share it.
 */
Table *merge_stage(Plan *plan, const Binding *binding, const Step *step);
/* `again`: the same batch has changed this table before. */
void plan_merge(Plan *plan, const Binding *binding, const Step *step, const Table *stage,
                StageFacts facts, bool again);

/* Whether deleting the step's keys and inserting its rows anew is all one with merging them. */
bool merge_may_swap(const Plan *plan, const Binding *binding, const Step *step);
/* A stage for the keys alone. */
Table *merge_key_stage(Plan *plan, const Binding *binding);
void plan_delete_keys(Plan *plan, const Binding *binding, const Table *stage);
