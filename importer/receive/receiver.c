#include "importer/receive/receiver.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/report/report.h"
#include "importer/apply/applier.h"
#include "importer/apply/progress.h"
#include "importer/receive/aftermath.h"
#include "importer/receive/backlog.h"
#include "importer/receive/tidy.h"

/* Servers and firewalls end quiet connections, and would do so unannounced. */
#define IDLE_CONNECTION (3 * MINUTES)

struct Receiver {
    const Config *config;
    Store *store;
    bool once;
    Applier *applier; /* NULL while disconnected */
    int64_t last_used;
    bool parks_reported;
    bool settled; /* what earlier runs left undone has been done */
    bool swept;
    Ledger ledger; /* as last seen */
    Receipt receipt;
    Backlog backlog;
    Tidier tidier;
    Notifier *notifier;
};

void receiver_disconnect(Receiver *receiver)
{
    g_clear_pointer(&receiver->applier, applier_free);
}

static void take_ledger(Receiver *receiver)
{
    const Ledger *now = &receiver->applier->books->ledger;
    if (now->number < receiver->ledger.number) {
        log_warning("the target has gone back to batch %" G_GINT64_FORMAT, now->number);
        receiver->backlog.head_checked = false;
    }
    receiver->ledger = *now;
    receiver->last_used = g_get_monotonic_time();
    report_batch(now->number, NULL, 0);
}

/* Connects if need be. `*moved` says whether the ledger differs from what was last seen. */
static bool look_at_ledger(Receiver *receiver, bool *moved, Error *err)
{
    if (receiver->applier != NULL) {
        if (!books_read(receiver->applier->books, err))
            return false;
    } else if ((receiver->applier =
                    applier_open(receiver->config, receiver->store, TARGET_WRITE, err)) == NULL) {
        return false;
    }
    *moved = !ledger_equal(&receiver->ledger, &receiver->applier->books->ledger);
    take_ledger(receiver);
    if (!receiver->parks_reported)
        progress_restore(receiver->applier->books);
    receiver->parks_reported = true;
    return true;
}

Receiver *receiver_open(const Config *config, Store *store, bool once, Error *err)
{
    g_autoptr(Receiver) receiver = g_new(Receiver, 1);
    *receiver = (Receiver){.config = config,
                           .store = store,
                           .once = once,
                           .backlog = {.config = config, .store = store},
                           .tidier = {.config = config, .store = store}};
    Receipt *receipt = &receiver->receipt;
    if ((receiver->notifier = notifier_open(config, err)) == NULL ||
        !receipt_read(store, config->target.name, receipt, err))
        return NULL;
    /* A run that finds nothing new must not wake a warehouse, unless it may have been restored. */
    bool moved = false;
    if (receipt->sleeps && config->store.retain == 0 && receipt_is_for(receipt, config))
        receiver->ledger = receipt->ledger;
    else if (!look_at_ledger(receiver, &moved, err))
        return NULL;
    return g_steal_pointer(&receiver);
}

void receiver_free(Receiver *receiver)
{
    if (receiver == NULL)
        return;
    applier_free(receiver->applier);
    notifier_free(receiver->notifier);
    receipt_clear(&receiver->receipt);
    g_free(receiver);
}

static bool keeps_receipts(const Receiver *receiver)
{
    const Config *config = receiver->config;
    return receiver->applier->target->engine == ENGINE_REDSHIFT || config->store.retain > 0 ||
           config->consumers->len > 0 || aftermath_is_wanted(config);
}

/* An importer that was killed between its commit and its receipt may have left these undone. */
static bool make_up_aftermath(Receiver *receiver, Error *err)
{
    g_autoptr(GArray) numbers =
        batch_list(receiver->store, receiver->receipt.ledger.number, 0, err);
    g_autoptr(GPtrArray) batches = g_ptr_array_new_with_free_func((GDestroyNotify)batch_free);
    for (guint i = 0; numbers != NULL && i < numbers->len; i++) {
        int64_t number = g_array_index(numbers, int64_t, i);
        Batch *batch = NULL;
        if (number <= receiver->ledger.number &&
            !batch_fetch(receiver->store, receiver->config->pipeline, number, &batch, err) &&
            err->kind != ERROR_DECISION)
            return false;
        if (batch != NULL)
            g_ptr_array_add(batches, batch);
    }
    return numbers != NULL &&
           aftermath_run(receiver->applier->target, receiver->notifier, batches, err);
}

/* `applied` is NULL if this importer has not just applied them itself. */
static bool settle(Receiver *receiver, const GPtrArray *applied, Error *err)
{
    Receipt *receipt = &receiver->receipt;
    if (receiver->applier == NULL || strcmp(receipt->ledger.hash, receiver->ledger.hash) == 0)
        return tidy_batches(&receiver->tidier, receipt, applied, err);
    Target *target = receiver->applier->target;
    if (applied != NULL ? !aftermath_run(target, receiver->notifier, applied, err)
                        : !receiver->settled && aftermath_is_wanted(receiver->config) &&
                              !make_up_aftermath(receiver, err))
        return false;
    receipt->ledger = receiver->ledger;
    return (!keeps_receipts(receiver) || receipt_write(receiver->store, receiver->config, receipt,
                                                       &receiver->ledger, target->engine, err)) &&
           tidy_batches(&receiver->tidier, receipt, applied, err);
}

static bool apply(Receiver *receiver, GPtrArray *batches, Error *err)
{
    guint applied = 0;
    if (!aftermath_prepare(receiver->applier->target, batches, err) ||
        !applier_apply(receiver->applier, batches, &applied, err))
        return false;
    take_ledger(receiver);
    g_ptr_array_set_size(batches, (int)applied);
    return true;
}

/* Called with a lasting failure in `err`, which `recover` may have provided for. */
static GPtrArray *jump_to_base(Receiver *receiver, Error *err)
{
    if (*receiver->ledger.recovery == '\0' || err->kind == ERROR_TRANSIENT ||
        err->kind == ERROR_STOPPED)
        return NULL;
    Error search = {0};
    g_autoptr(GPtrArray) base = backlog_find_base(&receiver->backlog, &receiver->ledger, &search);
    if (base == NULL) {
        *err = search;
        return NULL;
    }
    if (base->len == 0) {
        err->kind = receiver->once ? ERROR_DECISION : ERROR_TRANSIENT;
        error_context(err, "waiting for the exporter to answer `recover`");
        error_hint(err, "Run redferry-export, and then this again.");
        return NULL;
    }
    log_warning("going on from batch %" G_GINT64_FORMAT ", as `recover` asked; each table is stale "
                "until its new copy lands",
                ((const Batch *)base->pdata[0])->number);
    return apply(receiver, base, err) ? g_steal_pointer(&base) : NULL;
}

/* The Batch items that this applied. `*more` says whether to call again. */
static GPtrArray *advance(Receiver *receiver, bool *more, Error *err)
{
    size_t waiting = 0;
    g_autoptr(GPtrArray) batches =
        backlog_read(&receiver->backlog, &receiver->ledger, &waiting, err);
    if (batches == NULL && err->kind != ERROR_DECISION)
        return NULL;
    report_gauge(GAUGE_BACKLOG, (int64_t)waiting);
    *more = batches == NULL || batches->len > 0;
    if (!*more)
        return g_steal_pointer(&batches);
    /* What looks like a gap may be only a twin's tidying. */
    Error unread = {0};
    bool moved = false;
    if ((batches == NULL || receiver->applier == NULL) &&
        !look_at_ledger(receiver, &moved, &unread)) {
        *err = unread;
        return NULL;
    }
    if (moved)
        return g_ptr_array_new();
    if (batches == NULL)
        return jump_to_base(receiver, err);
    if (!receiver->settled && !settle(receiver, NULL, err))
        return NULL;
    receiver->settled = true;
    if (!apply(receiver, batches, err))
        return jump_to_base(receiver, err);
    *more = batches->len < waiting;
    report_gauge(GAUGE_BACKLOG, (int64_t)(waiting - batches->len));
    return g_steal_pointer(&batches);
}

bool receiver_catch_up(Receiver *receiver, int64_t goal, bool *worked, Error *err)
{
    if (g_get_monotonic_time() - receiver->last_used > IDLE_CONNECTION)
        receiver_disconnect(receiver);
    for (bool more = true; more;) {
        g_autoptr(GPtrArray) applied = advance(receiver, &more, err);
        if (applied == NULL)
            return false;
        /* Nothing is tidied before the store is known to be the ledger's own. */
        if (applied->len == 0 && more)
            continue;
        if (!settle(receiver, applied->len > 0 ? applied : NULL, err))
            return false;
        receiver->settled = true;
        *worked |= applied->len > 0;
        more &= receiver->ledger.number < goal;
    }
    report_fault(NULL);
    if (receiver->swept || !receiver->receipt.sleeps)
        return true;
    receiver->swept = true;
    return tidy_scratch(receiver->store, err);
}

int64_t receiver_position(const Receiver *receiver)
{
    return receiver->ledger.number;
}

bool receiver_is_copying(const Receiver *receiver)
{
    g_autoptr(GList) copies = receiver->applier == NULL
                                  ? NULL
                                  : g_hash_table_get_values(receiver->applier->books->copies);
    for (const GList *item = copies; item != NULL; item = item->next) {
        const Copy *copy = item->data;
        if (!copy->spoiled && copy->touched > g_get_real_time() - 24 * HOURS)
            return true;
    }
    return false;
}
