/* A table's `where`, evaluated by the source on rows that it is handed. Errors show no value. */
#pragma once

#include "common/batch/csv.h"
#include "common/db/db.h"
#include "exporter/sources/table.h"

typedef struct Condition Condition;

/* Borrows both. */
Condition *condition_new(Db *db, const SourceTable *table);
void condition_free(Condition *condition);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Condition, condition_free)

/* May say so of a column that the condition does not read after all, but never the reverse. */
bool condition_reads(const Condition *condition, size_t column);
/* Takes a cell for each of the table's columns. Returns the row's place among those added. */
size_t condition_add(Condition *condition, const Cell *cells);
/* Says for each row added whether it matches, and forgets the rows. The caller frees the result. */
bool *condition_evaluate(Condition *condition, Error *err);
/* Rewrites an error from a query whose parameters are row values, since it may quote them. */
bool condition_hide_values(const SourceTable *table, Error *err);
