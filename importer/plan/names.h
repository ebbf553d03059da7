/* Which names a target can take. Every failure is ERROR_USAGE, and says how to rename. */
#pragma once

#include "importer/plan/plan.h"

/* Takes the names as the target stores them. */
bool names_check_table(Engine engine, const char *schema, const char *name, Error *err);
bool names_check_columns(Plan *plan, const Shape *shape, Error *err);
