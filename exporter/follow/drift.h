/*
 * Judges the difference between two descriptions of a table. Much DDL changes rows without a trace
 * in the stream, so whatever is not known to be harmless needs a new copy.
 *
 * Each verdict is NULL if the stream can follow, and otherwise completes "because ...".
 */
#pragma once

#include "common/db/db.h"
#include "exporter/tables/plan.h"

typedef struct {
    Db *db;           /* outside any transaction */
    uint64_t horizon; /* no transaction older than this came after the earlier description; or 0 */
    bool by_name;     /* the stream names tables, and does not number them */
    bool via_root;    /* the stream does not carry a partition's TRUNCATE */
} DriftContext;

/* `retired` are the names of columns that only the target still has. */
const char *drift_of_columns(const TablePlan *earlier, const TablePlan *later,
                             const GPtrArray *retired);
const char *drift_of_storage(const TablePlan *earlier, const TablePlan *later,
                             const DriftContext *context);
/* Whether each of its heaps was published then as it is now. */
bool drift_keeps_publication(const TablePlan *earlier, const TablePlan *later);
/* Whether the same rows are staged alike under both. */
bool drift_keeps_columns(const TablePlan *earlier, const TablePlan *later);
