/* The Sink that masks a plan's rows and stages them as the plain rows of one step. */
#pragma once

#include "exporter/tables/plan.h"

/* Reads the selection, which has the plan's columns, into the step: by UNLOAD where possible. A
 * step with a scope gets only the rows in it. */
bool stage_selection(Source *source, const TablePlan *plan, const Selection *selection,
                     Store *store, StagingArea *area, Step *step, Error *err);
