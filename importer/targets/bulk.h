/*
 * Loads rows into a table: by COPY FROM STDIN on PostgreSQL, where the connection can do nothing
 * else meanwhile, and on Redshift through files under the store's scratch/ folder and one COPY.
 * After a failure, roll back. Nothing here checks that a value fits its column: see exact.h.
 */
#pragma once

#include "common/batch/csv.h"
#include "importer/targets/target.h"

#define SCRATCH_PREFIX "scratch/"

typedef struct Bulk Bulk;

/* Borrows the table and the columns. `null_marker` is a word that no value equals. */
Bulk *bulk_open(Target *target, const Table *table, TableColumn *const *columns, size_t count,
                const char *null_marker, Error *err);
/* Abandons a load that has not finished. */
void bulk_free(Bulk *bulk);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bulk, bulk_free)

/* One cell for each column, in the staged form of docs/formats.md: binary is bare hex. */
bool bulk_row(Bulk *bulk, const Cell *cells, Error *err);
/* Fails unless the target counted as many rows as were written. */
bool bulk_finish(Bulk *bulk, Error *err);
/*
 * The line that PostgreSQL has just refused, or 0. The first `*plain_rows` rows are a line each;
 * the others went as CSV, whose line breaks count.
 */
int64_t bulk_refused_line(const Bulk *bulk, int64_t *plain_rows);

/* On PostgreSQL only: whether staged CSV may go as it is to bulk_text, in place of bulk_row. */
bool bulk_takes_text(const Bulk *bulk);
/* In pieces of any size. */
bool bulk_text(Bulk *bulk, const char *data, size_t size, Error *err);
/* Says how many rows that text held. */
void bulk_expect(Bulk *bulk, int64_t rows);
