/* Sends the files' rows to the database: into a temporary table, or straight into their own. */
#pragma once

#include "importer/load/rows.h"

/* The temporary table has the columns that the files name, and each row's origin. */
#define STAGE "redferry_load_rows"
#define ORIGIN "redferry_origin"

/*
 * Rows that are only appended need no temporary table on PostgreSQL. `*appended` then says that
 * they are in place, in a transaction that is still open. Nothing is left in the store.
 */
bool intake_run(Target *target, Rows *rows, bool appends, bool *appended, Error *err);
