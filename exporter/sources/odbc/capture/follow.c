/* Takes one turn after another, and decides when a run with --once is done. */
#include "exporter/sources/odbc/odbc.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/stop.h"
#include "common/report/report.h"
#include "exporter/sources/odbc/capture/follow.h"

#define WAITING_PERIOD (200 * MILLISECONDS)
#define LONGEST_SLEEP (5 * SECONDS)
/* Permissions and database options leave no mark in the catalog. */
#define PLAN_PERIOD (10 * MINUTES)
/* An idle capture job notes its place every five minutes. */
#define CAPTURE_PATIENCE (11 * MINUTES)
#define CAPTURE_NOTICE (20 * SECONDS)
#define FIRST_SPAN 1000

static bool plan_if_changed(Follow *follow, Error *err)
{
    g_autofree char *stamp = instance_catalog_stamp(follow->odbc, err);
    if (stamp == NULL)
        return false;
    int64_t now = g_get_monotonic_time();
    if (g_strcmp0(stamp, follow->stamp) == 0 && now < follow->planned_at + PLAN_PERIOD)
        return true;
    g_free(follow->stamp);
    follow->stamp = g_steal_pointer(&stamp);
    follow->planned_at = now;
    return roster_plan(&follow->roster, follow->export, follow->odbc, err);
}

typedef struct {
    unsigned live, failed;
    unsigned waiting; /* for a copy to start, to end or to become visible */
    unsigned gathered, ready;
} Census;

static Census take_census(const Follow *follow)
{
    Census census = {0};
    for (guint i = 0; i < follow->roster.tables->len; i++) {
        Tracked *table = follow->roster.tables->pdata[i];
        census.live += table->live;
        census.failed += table->failed;
        census.waiting += table->copying || capture_copies_needed(follow, table);
        census.gathered += table->copying && table->gathered_at != 0;
        census.ready += capture_copies_ready(follow, table);
    }
    return census;
}

static bool watch_capture_job(Follow *follow, bool is_awaited, Error *err)
{
    int64_t silence = g_get_monotonic_time() - follow->progress_at;
    if (silence > CAPTURE_PATIENCE) {
        error_set(err, follow->export->once ? ERROR_FAILED : ERROR_TRANSIENT,
                  "SQL Server's capture job has made no progress for 11 minutes");
        return error_hint(err, "Start SQL Server Agent, and run: EXEC sys.sp_cdc_start_job");
    }
    if (is_awaited && silence > CAPTURE_NOTICE && !follow->noticed_wait) {
        log_warning("waiting for SQL Server's capture job, which needs SQL Server Agent");
        follow->noticed_wait = true;
    }
    return true;
}

/* A change to the catalog that came before the log's end is seen before its changes are read. */
static bool look(Follow *follow, Error *err)
{
    g_autoptr(GPtrArray) gathered = g_ptr_array_new();
    CaptureLog earlier = follow->log;
    if (!capture_copies_watch(follow, gathered, err) ||
        !capture_log_refresh(&follow->log, follow->odbc, err))
        return false;
    for (guint i = 0; i < gathered->len; i++)
        ((Tracked *)gathered->pdata[i])->gathered_at = follow->log.now;
    if (follow->log.captured_until > earlier.captured_until ||
        log_place_compare(follow->log.end, earlier.end) > 0)
        follow->progress_at = g_get_monotonic_time();
    bool is_first = follow->began == 0;
    follow->began = is_first ? follow->log.now : follow->began;
    bool knows_position = log_place_compare(follow->position, follow->log.end) <= 0;
    if (is_first && log_place_compare(follow->position, log_place(NULL)) > 0 &&
        !capture_log_has_commit(follow->odbc, follow->position, &knows_position, err))
        return false;
    return plan_if_changed(follow, err) && capture_gaps_check(follow, knows_position, err);
}

static bool rest(Follow *follow, bool briefly, Error *err)
{
    int64_t pause = CLAMP(follow->parcel_due - g_get_monotonic_time(), 0, LONGEST_SLEEP);
    if (follow->copier == NULL || copier_wait(follow->copier, 0))
        return stop_sleep(briefly || follow->copier != NULL ? MIN(pause, WAITING_PERIOD) : pause,
                          err);
    copier_wait(follow->copier, pause);
    return true;
}

static bool advance(Follow *follow, Error *err)
{
    if (!capture_parcels_advance(follow, err))
        return false;
    if (follow->behind)
        return true;
    report_caught_up(follow->log.captured_until);
    return !capture_audit_is_ready(follow) || capture_audit_mark(follow, err);
}

static bool take_turn(Follow *follow, bool *finished, Error *err)
{
    const Config *config = follow->export->config;
    bool once = follow->export->once;
    bool begins_pipeline = follow->began == 0 && follow->roster.stored == NULL;
    if (!look(follow, err))
        return false;
    if (take_census(follow).live == 0)
        follow->position = follow->log.end;
    if (begins_pipeline && g_strcmp0(config->source.start, "now") == 0 &&
        !capture_parcels_start_empty(follow, err))
        return false;
    if (!capture_copies_tend(follow, err) || !capture_audit_tend(follow, err))
        return false;

    Census census = take_census(follow);
    int64_t now = g_get_monotonic_time();
    bool has_all = follow->log.captured_until > follow->began;
    bool may_finish = once && census.waiting == census.ready && (has_all || census.live == 0) &&
                      follow->audit.snapshot == NULL;
    bool has_news = census.ready > 0 || capture_audit_is_ready(follow);
    if (follow->behind || has_news || may_finish || now >= follow->parcel_due) {
        follow->parcel_due = now + config->batch.interval;
        if (!advance(follow, err))
            return false;
    }
    *finished = may_finish && !follow->behind && !capture_audit_is_due(follow);
    if (*finished || follow->behind)
        return true;
    bool is_awaited = census.gathered > census.ready || (once && !has_all);
    return watch_capture_job(follow, is_awaited, err) &&
           rest(follow, once || follow->audit.snapshot != NULL, err);
}

static bool conclude(const Follow *follow, Error *err)
{
    unsigned failed = take_census(follow).failed;
    if (failed == 0 && follow->unverified > 0)
        return error_set(err, ERROR_FAILED, "%u tables could not be verified", follow->unverified);
    return failed == 0 ||
           error_set(err, follow->roster.gravest, "%u of %u tables could not be followed", failed,
                     follow->roster.tables->len);
}

static bool names_cdc(const Config *config)
{
    for (guint i = 0; i < config->tables->len; i++)
        if (((const TableEntry *)config->tables->pdata[i])->rule.mode == MODE_CDC)
            return true;
    return false;
}

/* Until some table can be followed, there may be no capture tables to look at. */
static bool await_tables(Follow *follow, bool *found, Error *err)
{
    for (;;) {
        if (names_cdc(follow->export->config) &&
            !(follow->odbc->dialect == &sqlserver_dialect
                  ? plan_if_changed(follow, err)
                  : roster_plan(&follow->roster, follow->export, follow->odbc, err)))
            return false;
        *found = take_census(follow).failed < follow->roster.tables->len;
        if (*found)
            return true;
        if (follow->roster.stored != NULL &&
            !capture_parcels_publish(follow, parcel_new(follow->export->publisher), err))
            return false;
        if (follow->export->once || !names_cdc(follow->export->config) ||
            follow->odbc->dialect != &sqlserver_dialect)
            return true;
        if (!stop_sleep(LONGEST_SLEEP, err))
            return false;
    }
}

static bool run(Follow *follow, Error *err)
{
    bool found = false;
    follow->odbc = (OdbcSource *)odbc_source_open(follow->export->config, err);
    if (follow->odbc == NULL || !await_tables(follow, &found, err))
        return false;
    follow->progress_at = g_get_monotonic_time();
    for (bool finished = !found; !finished;)
        if (!take_turn(follow, &finished, err))
            return false;
    return !follow->export->once || conclude(follow, err);
}

static void forget_catalog(Follow *follow)
{
    roster_clear(&follow->roster);
    g_clear_pointer(&follow->starts, g_hash_table_unref);
    g_free(follow->stamp);
}

bool odbc_follow(Export *export, Error *err)
{
    if (!names_cdc(export->config) && json_get(export->origin->state, CAPTURE_SECTION) == NULL)
        return true;
    Follow follow = {.export = export,
                     .compactor = compactor_new(publisher_staging(export->publisher)),
                     .position = log_place(export->origin->position),
                     .stored_position = log_place(export->origin->position),
                     .span = FIRST_SPAN};
    bool succeeded = roster_init(&follow.roster, export, err) && run(&follow, err);
    if (!succeeded &&
        (follow.audit.scan != NULL || (follow.copier != NULL && !copier_wait(follow.copier, 0))))
        stop_interrupt();
    capture_audit_end(&follow);
    capture_copies_end(&follow);
    source_free((Source *)follow.odbc);
    compactor_free(follow.compactor);
    forget_catalog(&follow);
    return succeeded;
}

bool odbc_check_continuity(Export *export, Source *source, Error *err)
{
    Follow follow = {.export = export,
                     .odbc = (OdbcSource *)source,
                     .position = log_place(export->origin->position)};
    if (follow.odbc->dialect != &sqlserver_dialect ||
        json_get(export->origin->state, CAPTURE_SECTION) == NULL)
        return true;
    bool sound = roster_init(&follow.roster, export, err) && look(&follow, err);
    forget_catalog(&follow);
    return sound;
}
