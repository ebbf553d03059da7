/*
 * Applies `check` steps. The first of a pair measures the table and keeps the result on the target;
 * the second, perhaps many batches later, compares it with the source's sums.
 */
#pragma once

#include "importer/apply/books.h"
#include "importer/plan/plan.h"
#include "importer/verify/verdict.h"

/*
 * Adds any Verdict to `verdicts`. Redshift fails on JSON of more than 65,535 bytes unless this is
 * `thorough`, which costs it further scans.
 */
bool checks_apply(Books *books, const Step *step, bool thorough, GPtrArray *verdicts, Error *err);
/* A condition, owned by the plan, for the rows of the bound table that lie in the scope. */
const char *checks_in_scope(Plan *plan, const Binding *binding, const Scope *scope);
/* Whether a repair's copy, which holds only some buckets, fits this target. */
bool checks_scope_fits(const Target *target, const Step *step);
