/* Brings a step's staged rows into a table, and lets no value change on the way. */
#pragma once

#include "importer/apply/prefetch.h"
#include "importer/plan/merge.h"
#include "importer/targets/target.h"

typedef struct {
    const Step *step;
    int64_t batch;
    const Table *table;
    TableColumn *const *fields; /* one for each field of a row */
    const StagedFile *only;     /* PostgreSQL: just this file; NULL for all */
    Prefetch *prefetch;         /* may be NULL */
    StageFacts facts;           /* results */
    int64_t set_aside;
} RowLoad;

bool rows_load(Target *target, RowLoad *load, Error *err);
