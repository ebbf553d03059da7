/* Makes a comparison in the exporter, from one read of the source, in bounded memory. */
#pragma once

#include "exporter/sources/comparison.h"
#include "exporter/tables/plan.h"

/* A step with no files yet, for a table's digests. */
Step *compare_new_digests(void);
/*
 * Rows are masked before anything else is done with them. With a `copy` id, the rows go to a
 * `gather` step instead of a `merge`.
 */
bool compare_here(Source *source, const TablePlan *plan, Comparison *comparison, const char *copy,
                  Error *err);
