/* One step's work, as the files that apply steps share it. */
#pragma once

#include "importer/apply/rows.h"
#include "importer/apply/steps.h"

typedef struct {
    Transaction *transaction;
    Target *target;
    Books *books;
    const Task *task;
    const Step *step;
    Plan *plan;
    int64_t partial_rows; /* not yet resolved */
} Work;

/* Runs what has been planned since the last call. */
bool work_run_plan(Work *work, Error *err);
/* Does that, and then loads the step's rows, for which it completes `load`. */
bool work_load(Work *work, RowLoad *load, Error *err);
/* `fresh`: the table has none of the step's keys. `again`: see plan_merge. */
bool work_merge(Work *work, const Binding *binding, bool fresh, bool again, Error *err);
