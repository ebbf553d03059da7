/*
 * Callers only change the Status, under a lock that is never held across I/O. One thread writes it
 * to the store, and another draws the bars and feeds the watchdog, so a slow store delays neither.
 */
#include "common/report/report.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/retry.h"
#include "common/base/thread.h"
#include "common/report/metrics.h"
#include "common/report/systemd.h"
#include "common/report/terminal.h"

#include <string.h>

#define S3_HEARTBEAT (10 * SECONDS)
#define DIRECTORY_HEARTBEAT (2 * SECONDS)
#define WRITES_PER_HEARTBEAT 10
#define FRAME (200 * MILLISECONDS)
#define LAST_WRITE_PATIENCE (5 * SECONDS)
/* Fewer retries than this are a blip, and leave the program healthy. */
#define RETRIES_OF_A_FAULT 4

static struct {
    const Config *config;
    Side side;
    Store *store;
    bool once;
    pthread_t writer, ticker;
    MetricsServer *server;
} run;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    Status *status;   /* NULL outside a run */
    GHashTable *roll; /* the labels of the last roll call, or NULL */
    int64_t roll_time;
    bool changed, ready, finishing, carried_over, writing;
} shared = {.lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};

static void note_change(void)
{
    if (!shared.changed)
        pthread_cond_broadcast(&shared.wake);
    shared.changed = true;
}

static void note_absentees(void)
{
    g_autoptr(GPtrArray) tables = shared.roll != NULL ? status_tables(shared.status) : NULL;
    for (guint i = 0; tables != NULL && i < tables->len; i++) {
        TableReport *table = tables->pdata[i];
        if (table->updated < shared.roll_time && !g_hash_table_contains(shared.roll, table->label))
            status_mark_gone(table, shared.roll_time, NULL);
    }
}

static char *next_report(const Status *stored)
{
    LOCKED(&shared.lock);
    Status *status = shared.status;
    if (stored != NULL)
        status_merge(status, stored);
    if (stored != NULL && !shared.carried_over)
        status->counters[COUNT_SET_ASIDE] += stored->counters[COUNT_SET_ASIDE];
    shared.carried_over = true;
    note_absentees();
    shared.changed = false;
    status->written = g_get_real_time();
    g_autoptr(cJSON) json = status_to_json(status);
    return json_print(json);
}

/* An importer that is idle, or waits for its turn, learns only from the exporter where it stands.
 */
static void compare_with_exporter(void)
{
    g_autofree char *key = status_key(SIDE_EXPORT, NULL);
    g_autoptr(Status) exporter = NULL;
    Error ignored;
    if (!status_fetch(run.store, key, &exporter, &ignored) || exporter == NULL)
        return;
    LOCKED(&shared.lock);
    status_learn(shared.status, exporter);
}

/* Reads first, since a standby or a second importer writes the same object. */
static bool write_report(Error *err)
{
    g_autofree char *key = status_key(run.side, run.config->target.name);
    g_autoptr(Status) stored = NULL;
    if (!status_fetch(run.store, key, &stored, err) && err->kind == ERROR_TRANSIENT)
        return false;
    g_autofree char *text = next_report(stored);
    return store_put(run.store, key, text, strlen(text), NULL, err);
}

/* Returns whether the write that is now due is the last. */
static bool wait_until_due(int64_t last_write)
{
    LOCKED(&shared.lock);
    while (!shared.finishing) {
        int64_t pause = shared.status->heartbeat / (shared.changed ? WRITES_PER_HEARTBEAT : 1);
        int64_t left = last_write + pause - g_get_monotonic_time();
        if (left <= 0)
            break;
        cond_wait_for(&shared.wake, &shared.lock, left);
    }
    return shared.finishing;
}

static void *keep_writing(void *unused G_GNUC_UNUSED)
{
    retry_never_on_this_thread();
    unsigned failures = 0;
    bool last = false;
    for (int64_t last_write = INT64_MIN / 2; !last; last_write = g_get_monotonic_time()) {
        last = wait_until_due(last_write);
        if (run.side == SIDE_IMPORT && run.config->metrics.import_port != 0 && !last)
            compare_with_exporter();
        Error err = {0};
        bool written = write_report(&err);
        for (int again = 0; last && !written && err.kind == ERROR_TRANSIENT && again < 2; again++)
            written = write_report(&err);
        failures = written ? 0 : failures + 1;
        if (failures == 1)
            log_warning("could not store the status: %s", err.message);
    }
    LOCKED(&shared.lock);
    shared.writing = false;
    pthread_cond_broadcast(&shared.wake);
    return NULL;
}

/* The next frame of progress bars, or NULL once the run is over. */
static char *wait_for_frame(int64_t pause, bool draw)
{
    LOCKED(&shared.lock);
    int64_t end = g_get_monotonic_time() + pause;
    for (; !shared.finishing && pause > 0; pause = end - g_get_monotonic_time())
        cond_wait_for(&shared.wake, &shared.lock, pause);
    if (shared.finishing)
        return NULL;
    return draw ? terminal_progress(shared.status, g_get_real_time()) : g_strdup("");
}

static void *keep_ticking(void *unused G_GNUC_UNUSED)
{
    bool draw = log_is_interactive();
    int64_t watchdog = systemd_watchdog_interval();
    int64_t pause = MIN(draw ? FRAME : HOURS, watchdog > 0 ? watchdog : HOURS);
    for (char *frame = NULL; (frame = wait_for_frame(pause, draw)) != NULL; g_free(frame)) {
        log_set_footer(frame);
        if (watchdog > 0)
            systemd_notify("WATCHDOG=1");
    }
    log_set_footer("");
    return NULL;
}

static unsigned metrics_page(GString *body)
{
    LOCKED(&shared.lock);
    metrics_print(body, run.config, run.side, shared.status);
    return 200;
}

/* Says no more than the state, because anyone who reaches the port may ask. */
static unsigned health_page(GString *body)
{
    LOCKED(&shared.lock);
    bool healthy = shared.status->state == RUN_RUNNING;
    g_string_printf(body, "%s\n", healthy ? "ok" : run_state_names[shared.status->state]);
    return healthy ? 200 : 503;
}

static void observe_retry(const Retry *retry, const Error *fault)
{
    if (retry->attempts >= RETRIES_OF_A_FAULT)
        report_fault(fault);
    LOCKED(&shared.lock);
    if (shared.status != NULL)
        shared.status->retries++;
}

bool report_start(const Config *config, Side side, Store *store, bool once, Error *err)
{
    run.config = config;
    run.side = side;
    run.store = store;
    run.once = once;
    Status *status = shared.status = status_new();
    status->started = g_get_real_time();
    status->batch = STATUS_UNKNOWN;
    status->heartbeat = store_identity(store) != NULL ? S3_HEARTBEAT : DIRECTORY_HEARTBEAT;
    status_set_text(&status->host, g_get_host_name());

    static const MetricsPages pages = {.metrics = metrics_page, .health = health_page};
    int64_t port = side == SIDE_EXPORT ? config->metrics.export_port : config->metrics.import_port;
    if (port != 0 &&
        (run.server = metrics_serve(config->metrics.address, port, &pages, err)) == NULL) {
        g_clear_pointer(&shared.status, status_free);
        return false;
    }
    retry_set_observer(observe_retry);
    shared.writing = true;
    run.writer = thread_start("status", keep_writing, NULL);
    run.ticker = thread_start("ticker", keep_ticking, NULL);
    return true;
}

static void record_error(Status *status, const Error *error)
{
    /* The detail may quote a row, which must not reach the store. */
    status_set_text(&status->error, error->message);
    status_set_text(&status->hint, error->hint);
    status->error_time = g_get_real_time();
}

static void request_last_write(const Error *failure)
{
    LOCKED(&shared.lock);
    shared.status->state = failure != NULL ? RUN_FAILED : RUN_STOPPED;
    if (failure != NULL)
        record_error(shared.status, failure);
    shared.finishing = true;
    pthread_cond_broadcast(&shared.wake);
}

void report_finish(const Error *failure)
{
    if (shared.status == NULL)
        return;
    systemd_notify("STOPPING=1");
    request_last_write(failure);
    pthread_join(run.ticker, NULL);
    g_clear_pointer(&run.server, metrics_stop);

    LOCKED(&shared.lock);
    int64_t end = g_get_monotonic_time() + LAST_WRITE_PATIENCE;
    while (shared.writing && g_get_monotonic_time() < end)
        cond_wait_for(&shared.wake, &shared.lock, end - g_get_monotonic_time());
    if (run.once && failure == NULL)
        terminal_summarise(shared.status, run.side);
    if (shared.writing)
        return;
    pthread_join(run.writer, NULL);
    g_clear_pointer(&shared.status, status_free);
    g_clear_pointer(&shared.roll, g_hash_table_unref);
}

bool report_is_stuck(void)
{
    LOCKED(&shared.lock);
    return shared.writing;
}

static void note_progress(void)
{
    if (shared.status->state == RUN_RETRYING) {
        shared.status->state = shared.ready ? RUN_RUNNING : RUN_STARTING;
        note_change();
    }
}

void report_ready(void)
{
    systemd_notify("READY=1");
    LOCKED(&shared.lock);
    if (shared.status == NULL)
        return;
    shared.ready = true;
    shared.status->state = RUN_RUNNING;
    note_change();
}

void report_batch(int64_t number, const char *position, int64_t source_time)
{
    LOCKED(&shared.lock);
    Status *status = shared.status;
    if (status == NULL)
        return;
    if (status->batch != number) {
        note_change();
        note_progress();
    }
    status->batch = number;
    if (position != NULL)
        status_set_text(&status->position, position);
    status->caught_up = MAX(status->caught_up, source_time);
}

void report_caught_up(int64_t source_time)
{
    LOCKED(&shared.lock);
    Status *status = shared.status;
    if (status == NULL || source_time <= status->caught_up)
        return;
    if (source_time - status->caught_up > 3 * status->heartbeat)
        note_change();
    status->caught_up = source_time;
    note_progress();
}

void report_count(Counter counter, int64_t amount)
{
    LOCKED(&shared.lock);
    if (shared.status != NULL)
        shared.status->counters[counter] += amount;
}

int64_t report_batches_done(void)
{
    LOCKED(&shared.lock);
    return shared.status != NULL ? shared.status->counters[COUNT_BATCHES] : 0;
}

void report_gauge(Gauge gauge, int64_t value)
{
    LOCKED(&shared.lock);
    if (shared.status != NULL)
        shared.status->gauges[gauge] = MAX(value, 0);
}

static TableReport *update_table(const char *label, TableStatus status)
{
    TableReport *table = status_table(shared.status, label);
    table->updated = g_get_real_time();
    if (table->status != status || table->since == 0) {
        table->since = table->updated;
        table->status = status;
        note_change();
    }
    return table;
}

void report_table(const char *label, TableStatus status, const char *note)
{
    LOCKED(&shared.lock);
    if (shared.status != NULL)
        status_set_text(&update_table(label, status)->note, note);
}

void report_roll_call(const GPtrArray *labels)
{
    LOCKED(&shared.lock);
    if (shared.status == NULL)
        return;
    g_clear_pointer(&shared.roll, g_hash_table_unref);
    shared.roll = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    shared.roll_time = g_get_real_time();
    for (guint i = 0; i < labels->len; i++)
        g_hash_table_add(shared.roll, status_label(labels->pdata[i]));
    note_change();
}

void report_copy_begun(const char *label, int64_t expected_rows)
{
    LOCKED(&shared.lock);
    if (shared.status == NULL)
        return;
    TableReport *table = update_table(label, TABLE_COPYING);
    status_set_text(&table->note, NULL);
    table->copy_began = table->updated;
    table->copy_read = table->copied_rows = 0;
    table->expected_rows = MAX(expected_rows, 0);
}

void report_copy_rows(const char *label, int64_t more_rows)
{
    LOCKED(&shared.lock);
    if (shared.status == NULL)
        return;
    TableReport *table = status_table(shared.status, label);
    table->updated = g_get_real_time();
    table->copied_rows += more_rows;
    if (table->copy_began == 0)
        table->copy_began = table->updated;
}

void report_copy_read(const char *label)
{
    LOCKED(&shared.lock);
    if (shared.status != NULL)
        status_table(shared.status, label)->copy_read = g_get_real_time();
}

void report_verification(const char *label, bool equal, const char *note)
{
    LOCKED(&shared.lock);
    if (shared.status == NULL)
        return;
    TableReport *table = status_table(shared.status, label);
    table->verified = g_get_real_time();
    table->equal = equal;
    status_set_text(&table->verdict, note);
    note_change();
}

void report_fault(const Error *fault)
{
    LOCKED(&shared.lock);
    if (shared.status == NULL)
        return;
    if (fault == NULL) {
        note_progress();
        return;
    }
    shared.status->state = RUN_RETRYING;
    record_error(shared.status, fault);
    note_change();
}
