/* Moves a load's rows from its temporary table into the user's. */
#pragma once

#include "importer/load/rows.h"
#include "importer/plan/plan.h"

typedef struct {
    Target *target;
    const Rows *rows;
    bool keyed;
    const TableColumn *newer; /* may be NULL */
    bool delete_missing;
    /* Results. */
    int64_t inserted, updated, deleted;
    int64_t superseded; /* rows of the files that gave way to another of their key */
    /* Set while it runs. */
    Plan *plan;      /* owns the text of its statements */
    Binding binding; /* the columns that the files name, with the key */
} Merge;

/* Begins a transaction, and leaves it open. */
bool merge_run(Merge *merge, Error *err);
