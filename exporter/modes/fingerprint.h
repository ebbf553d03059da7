/* A short text that changes whenever a table's exported rows do, so that idle runs send nothing. */
#pragma once

#include "exporter/tables/plan.h"

/* Has the source work it out or, if it has no such operation, reads the rows. May leave NULL. */
bool fingerprint_take(Source *source, const TablePlan *plan, char **fingerprint, Error *err);

/*
 * For a source with no such operation: stands in for it, and takes each table's fingerprint from
 * the rows that a copy reads. Free it with source_free.
 */
Source *fingerprint_tap(Source *source);
char *fingerprint_tapped(Source *tap, const TablePlan *plan);
