/*
 * An importer's word, in the store, of how far it has got and since when. It tells the clean-up
 * what other consumers and `store.retain` still need, and a new run what it need not ask again.
 */
#pragma once

#include "importer/apply/books.h"

typedef struct {
    int64_t batch;
    int64_t first, last; /* batches up to that one were applied between these times */
} Stretch;

typedef struct {
    Ledger ledger; /* its number, stream and hash; all empty if there is no receipt */
    char target[SHA256_HEX_SIZE]; /* tells one target.url from another */
    bool sleeps;                  /* the target is Redshift */
    GArray *stretches;            /* Stretch, oldest first */
} Receipt;

void receipt_clear(Receipt *receipt);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Receipt, receipt_clear)

/* `consumer` may be NULL. A damaged receipt counts as none. */
bool receipt_read(Store *store, const char *consumer, Receipt *receipt, Error *err);
bool receipt_write(Store *store, const Config *config, Receipt *receipt, const Ledger *ledger,
                   Engine engine, Error *err);
bool receipt_is_for(const Receipt *receipt, const Config *config);
/* The last batch that was applied at least `retain` ago. */
int64_t receipt_released(const Receipt *receipt, int64_t retain);
