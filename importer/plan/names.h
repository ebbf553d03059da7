/* Which names a target can take. Every failure is ERROR_USAGE, and says how to rename. */
#pragma once

#include "importer/plan/plan.h"

/* The nth name for a table or column that the source dropped, once its own is needed. */
const char *names_dropped(Plan *plan, const char *name, unsigned n);
/* Takes the names as the target stores them. */
bool names_check_table(Engine engine, const char *schema, const char *name, Error *err);
bool names_check_columns(Plan *plan, const Shape *shape, Error *err);
