/* Brings a step's staged rows into a table, and lets no value change on the way. */
#pragma once

#include "importer/apply/prefetch.h"
#include "importer/plan/merge.h"
#include "importer/targets/target.h"

/* All but the first are for PostgreSQL. */
typedef enum {
    PART_WHOLE,
    PART_KEYS,    /* the key's columns of every row */
    PART_UPSERTS, /* the shape's columns of the rows that are not deletions */
} RowPart;

typedef struct {
    const Step *step;
    int64_t batch;
    const Table *table;
    TableColumn *const *fields; /* one for each field of the part */
    RowPart part;
    const StagedFile *only; /* PostgreSQL: just this file; NULL for all */
    GHashTable *bodies;     /* keeps the files for a further load; may be NULL */
    Prefetch *prefetch;     /* may be NULL */
    StageFacts facts;       /* results */
    int64_t set_aside;
} RowLoad;

bool rows_load(Target *target, RowLoad *load, Error *err);
GHashTable *rows_new_bodies(void);
