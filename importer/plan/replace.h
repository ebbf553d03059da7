/* Plans a `replace`. Rows are never truncated or swapped, so readers, views and grants carry on. */
#pragma once

#include "importer/plan/plan.h"

typedef enum {
    RELOAD_EMPTY,   /* the table has no rows */
    RELOAD_DISCARD, /* none of its rows is worth keeping */
    RELOAD_COMPARE,
    RELOAD_CATCH_UP, /* it is adopted, and is taken to be right below its highest cursor value */
} Reload;

/* `operations` are those to respect. */
void plan_replace(Plan *plan, const Binding *binding, const Table *side, Reload reload,
                  unsigned operations, int64_t at);
/* The same for only the table's rows that meet the condition, by DISCARD or COMPARE. */
void plan_replace_part(Plan *plan, const Binding *binding, const Table *side, Reload reload,
                       const char *within, int64_t at);
void plan_truncate(Plan *plan, const Binding *binding, int64_t at);
