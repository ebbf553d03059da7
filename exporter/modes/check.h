/* The part of `check` that concerns the tables whose mode is not "cdc". */
#pragma once

#include "common/cli/cli.h"
#include "exporter/tables/plan.h"

/* Passes over the plans that have a problem of their own. Call it outside a snapshot. */
void modes_check(Findings *findings, Source *source, Store *store, const GPtrArray *plans);
