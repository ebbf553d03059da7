/* Has a Redshift source do what it can of verifying, so that few rows pass through its leader. */
#pragma once

#include "exporter/tables/plan.h"
#include "exporter/verify/summer.h"

/*
 * Adds the sums of the rows that the source can sum by itself. `*rest`, for the caller to free,
 * then selects the other rows; it stays NULL, for all of them, on any other source.
 */
bool warehouse_sum(Source *source, const TablePlan *plan, Summer *summer, size_t bucket_count,
                   char **rest, Error *err);
/* A condition that selects at least the rows in the scope, or NULL; the caller frees it. */
char *warehouse_narrow(const Source *source, const TablePlan *plan, const Scope *scope);
