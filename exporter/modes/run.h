/* One run: the tables that are due are read in one snapshot, and change in one parcel. */
#pragma once

#include "exporter/export.h"

typedef struct Runner Runner;
typedef bool IsDue(void *context, const TablePlan *plan);

typedef struct {
    GPtrArray *plans;     /* of every table whose mode is not "cdc", due or not */
    GHashTable *failures; /* label -> Error, already logged and reported */
} Outcome;

void outcome_clear(Outcome *outcome);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outcome, outcome_clear)

/* Holds each table's record from run to run. */
Runner *runner_new(Export *export, Error *err);
void runner_free(Runner *runner);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Runner, runner_free)

/* Whether someone has asked for a copy of this table, or its sums, and not got them yet. */
bool runner_is_asked(const Runner *runner, const TablePlan *plan);
/* Returns once its batch is published. One table's failure is not the run's. */
bool runner_run(Runner *runner, Source *source, IsDue *is_due, void *context, Outcome *outcome,
                Error *err);
