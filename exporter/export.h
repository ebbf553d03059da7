/*
 * What the parts of one session share. The follower (mode "cdc") and the scheduler (all other
 * modes) each have a thread, their own connections and their own section of the state. When either
 * fails, stop_requested() turns true for all, and the next session starts from what is stored.
 */
#pragma once

#include "exporter/publish/publisher.h"
#include "exporter/tables/plan.h"

typedef struct Rounds Rounds;
typedef struct Privacy Privacy;
typedef struct Verifier Verifier;

typedef struct {
    const Config *config;
    Store *store;
    bool once;
    const Origin *origin; /* origin->state holds each section as the session found it */
    Publisher *publisher;
    Rounds *rounds;
    Privacy *privacy;
    Verifier *verifier;
} Export;

/* Describes the source and returns a TablePlan for every selected table, whatever its mode. */
GPtrArray *export_plan_tables(Export *export, Source *source, Error *err);

/* The same for tables that are already described. */
GPtrArray *export_plan(const Source *source, const GPtrArray *tables);
bool plans_have_mode(const GPtrArray *plans, Mode mode);

/*
 * Each request for new copies opens a round. A table stores the round that was current when its
 * last copy began, and compares. Safe from any thread.
 */
int64_t rounds_current(Rounds *rounds);
/* Whether someone has asked for a copy of this table since that round. */
bool rounds_want_copy(Rounds *rounds, const TablePlan *plan, int64_t copied_in);
/* Whether a base batch has come since, so that nothing may be merged into the table uncopied. */
bool rounds_forbid_merge(Rounds *rounds, int64_t copied_in);
