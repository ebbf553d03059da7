/*
 * Keeps, in the state, which tables are still to be verified or repaired. The follower and the
 * scheduler each run the errands for their own tables. Safe from any thread.
 */
#pragma once

#include "exporter/export.h"

typedef struct {
    int64_t serial; /* a later errand for the same table has a higher one */
    bool repair;    /* the importer is to ask for whatever it finds to differ */
    Scope *scope;   /* buckets to send again before verifying; may be NULL */
} Errand;

void errand_free(Errand *errand);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Errand, errand_free)

Verifier *verifier_new(const Export *export);
void verifier_free(Verifier *verifier);

/* Makes errands of its own Request items, which it removes from the store, and of verify_every. */
bool verifier_take_requests(Verifier *verifier, const GPtrArray *requests, Error *err);
/* Rises with each new errand. */
int64_t verifier_serial(Verifier *verifier);
/* NULL if the table has none. */
Errand *verifier_errand(Verifier *verifier, const TablePlan *plan);

/* The `check` step that has the importer measure the table, at the place of a snapshot. */
Step *verifier_mark(const TablePlan *plan, const Errand *errand);
Step *verifier_same_mark(const Step *mark);
/* Reads the table in that snapshot, and returns the step that carries its sums. */
Step *verifier_sum(Source *reader, const TablePlan *plan, const Step *mark, Error *err);
/* Takes that step, once its mark is submitted, and ends the errand. NULL only ends it. */
bool verifier_deliver(Verifier *verifier, const TablePlan *plan, const Errand *errand, Step *sums,
                      Error *err);
/* Leaves of the errand only the verifying. */
void verifier_repaired(Verifier *verifier, const TablePlan *plan, const Errand *errand);
/* Returns once all that was delivered, and the errands that are left, are published. */
bool verifier_publish(Verifier *verifier, Error *err);
