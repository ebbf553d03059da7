/* PostgreSQL will not change the type of a column that a view reads. */
#pragma once

#include "importer/plan/plan.h"

/*
 * Plans `alteration` between dropping the views that depend on the table and making them anew,
 * with their options, owners, grants and comments. If any has more to it than that, or is
 * materialised, none is touched, and the server will refuse the alteration if it must.
 */
void plan_around_views(Plan *plan, const Table *table, const char *alteration);
