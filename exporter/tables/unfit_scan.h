/* Finds, before any export, the values that Redshift could not hold. */
#pragma once

#include "exporter/tables/plan.h"
#include "exporter/tables/refusals.h"

/* Reads the whole table, and reports each column that has any. */
bool unfit_scan(Source *source, const TablePlan *plan, ProblemReport *report, void *context,
                Error *err);
