/* SQL with which either engine works out the buckets and checksums of the rows that it stores. */
#pragma once

#include "common/batch/shape.h"
#include "common/checksum/sums.h"

typedef struct {
    const char *sql; /* names the cell */
    Type type;       /* as stored, which need not be the shape's */
    int64_t longest; /* Redshift: bytes in its longest value, if one string may not hold that */
} StoredColumn;

typedef struct {
    Engine engine;
    const Shape *shape;
    StoredColumn *columns; /* one for each of the shape's */
} StoredRows;

/* `from` is " FROM ... WHERE ...". JSON is measured only on demand, since that costs a scan. */
bool stored_measure_longest(Db *db, StoredRows *rows, const char *from, bool with_json, Error *err);
/* Returns `count` buckets for the caller to free. */
Bucket *stored_sum(Db *db, const StoredRows *rows, const char *from, size_t count, Error *err);
/* A condition that holds for the rows in the scope; the caller frees it. */
char *stored_in_scope(const StoredRows *rows, const Scope *scope);
