/*
 * Applies a table's `where` to its changes. The source evaluates the condition, for many changes
 * at once, so that it means exactly what it means in a copy. A Filter belongs to one thread.
 */
#pragma once

#include "common/db/db.h"
#include "exporter/changes/change.h"
#include "exporter/tables/plan.h"

typedef struct Filter Filter;
typedef bool FilterOutput(void *context, const Change *change, Error *err);

/*
 * Borrows the connection and the plan. In and out, a change has one cell for each of the source
 * table's columns, in PostgreSQL's text form; a generated column's is NULL.
 */
Filter *filter_new(Db *db, const TablePlan *plan, FilterOutput *output, void *context);
void filter_free(Filter *filter);

/* Copies the change. An update of a row that stops matching comes out as a delete. */
bool filter_add(Filter *filter, const Change *change, Error *err);
bool filter_flush(Filter *filter, Error *err);
/* Fails with ERROR_USAGE unless the condition can be evaluated on a change alone. */
bool filter_check(Db *db, const TablePlan *plan, Error *err);
