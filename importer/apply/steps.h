/* Applies steps, one after another, inside the transaction that holds the ledger. */
#pragma once

#include "importer/apply/prefetch.h"
#include "importer/apply/schedule.h"
#include "importer/plan/plan.h"

typedef struct {
    Books *books;
    Prefetch *prefetch;
    bool gathered;       /* workers have already loaded the `gather` steps */
    GHashTable *stages;  /* the quoted names of the temporary tables made so far */
    GHashTable *changed; /* Entry -> the Batch that last merged into its table */
    char *outside;       /* the work stopped, since this must run outside a transaction first */
    bool outside_asks;   /* it is for target_ask_ahead */
    int64_t set_aside;
    bool is_retry;
    GPtrArray *verdicts; /* Verdict, to announce after the commit */
} Transaction;

Transaction transaction_start(Books *books);
void transaction_clear(Transaction *transaction);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Transaction, transaction_clear)

bool steps_apply(Transaction *transaction, const Task *task, Error *err);
/* Drops the temporary tables. */
bool steps_finish(Transaction *transaction, Error *err);
/* Makes sure of the side table that a `gather` fills, and binds it within `plan`. */
bool steps_open_side(Transaction *transaction, const Task *task, Plan *plan, Binding *binding,
                     Error *err);
