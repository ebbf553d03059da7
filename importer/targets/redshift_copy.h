/* Redshift's COPY from the store, and what PostgreSQL's COPY shares with it. */
#pragma once

#include "importer/targets/target.h"

typedef struct {
    const Table *table;
    TableColumn *const *columns;
    size_t count;
    const char *null_marker;
    const char *key; /* of a manifest, or a folder that holds only these files */
    bool is_manifest;
    int64_t rows;
} RedshiftCopy;

/* If Redshift refuses a row, this rolls back, to be able to ask it why. */
bool redshift_copy(Target *target, const RedshiftCopy *copy, Error *err);

/* "COPY table (columns)" */
void copy_append_head(GString *sql, const Table *table, TableColumn *const *columns, size_t count);
bool copy_check_count(int64_t loaded, int64_t expected, Error *err);
