/*
 * Fills PostgreSQL's side tables on several connections, before the ledger is locked. Each file
 * commits with a record of itself, so it is loaded once however often this runs.
 */
#pragma once

#include "importer/apply/schedule.h"

/* `helpers` holds the further Targets, which this opens as it needs them. */
bool gather_tasks(Books *books, GPtrArray *helpers, const GArray *tasks, const Task **failed,
                  Error *err);
