/* Checks the `tables` entries against what the source has. */
#pragma once

#include "common/cli/cli.h"
#include "exporter/export.h"
#include "exporter/tables/refusals.h"

#define ENTRIES_SECTION "entries"

/*
 * Reports each entry that names a table which has never been there: a misspelt entry could have
 * been meant to hide columns. `earlier` is the last result, and may be NULL.
 */
cJSON *entries_check(const Source *source, const GPtrArray *plans, const cJSON *earlier,
                     ProblemReport *report, void *context);
