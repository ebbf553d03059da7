/* Finds, in the store, the batches that follow a ledger. */
#pragma once

#include "importer/apply/books.h"

#define RECOVER_HINT "Run `redferry-import recover --yes` to have the tables copied again."

typedef struct {
    const Config *config;
    Store *store;
    bool head_checked; /* the ledger's own batch has been compared with the store's */
    int64_t searched;  /* no base batch for `sought` has a number up to this */
    char sought[65];
} Backlog;

/*
 * As many Batch items as suit one transaction; none if the ledger is up to date. `*waiting` counts
 * these and later ones, up to a limit. A gap or a damaged batch right after the ledger is
 * ERROR_DECISION.
 */
GPtrArray *backlog_read(Backlog *backlog, const Ledger *ledger, size_t *waiting, Error *err);
/* The base batch that answers the ledger's `recovery`, alone; none if it has not come yet. */
GPtrArray *backlog_find_base(Backlog *backlog, const Ledger *ledger, Error *err);
/* The highest number in the store, or 0. */
bool backlog_newest(Store *store, int64_t *newest, Error *err);
