/* The follower's loop: reads the stream and, between transactions, tends to all else. */
#include "exporter/follow/state.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/stop.h"
#include "common/db/quote.h"
#include "common/report/report.h"
#include "exporter/publish/rounds.h"
#include "exporter/sources/postgres/postgres.h"

#define TICK (10 * MILLISECONDS)
#define QUIET_TICK (50 * MILLISECONDS)
/* How far behind, in bytes of log, reading turns from streaming to peeks, and back. */
#define FAR_BEHIND (UINT64_C(64) << 20)
#define NEAR_THE_HEAD (UINT64_C(8) << 20)
/* The source builds a peek's whole result first, yet each peek reads some of the log again. */
#define LARGEST_PEEK (UINT64_C(1) << 30)
#define ONCE_COPY_ATTEMPTS 4
#define ONCE_PATIENCE (30 * SECONDS)
#define AWAIT_PERIOD (10 * SECONDS)

typedef struct {
    Follower *follower;
    Lsn goal; /* with --once */
    int64_t began, next_tick;
    bool cannot_peek;
    bool has_peeked;
    bool finished;
} Loop;

Db *follower_db(const Follower *follower)
{
    return postgres_db(follower->control);
}

static void begin_transaction(Follower *follower, const Event *event)
{
    follower->in_transaction = true;
    follower->xid = event->xid;
    follower->skipping = event->lsn < follower->position || event->time < follower->start_time;
    if (follower->skipping)
        return;
    follower->dirty |= follower->start_time != 0;
    follower->start_time = 0;
    if (!snapshot_sees(&follower->poll.snapshot, event->xid))
        g_array_append_val(follower->unseen, event->xid);
}

static bool take_message(Follower *follower, const StreamItem *item, Error *err)
{
    Event event;
    if (!follower->decoder->decode(follower->decoder, item->message, item->size, &event, err))
        return false;
    switch (event.kind) {
    case EVENT_BEGIN:
        begin_transaction(follower, &event);
        return audit_transaction(follower, err);
    case EVENT_COMMIT:
        follower->in_transaction = false;
        follower->position = MAX(follower->position, event.lsn);
        follower->commit_time = MAX(follower->commit_time, event.time);
        return true;
    case EVENT_CHANGE:
        return follower->skipping || route_change(follower, &event, err);
    case EVENT_TRUNCATE:
        return follower->skipping || route_truncate(follower, &event, err);
    default:
        return true;
    }
}

/* The furthest point that anything is waiting for the stream to reach. */
static Lsn awaited(const Loop *loop)
{
    const Follower *follower = loop->follower;
    Lsn lsn = MAX(loop->goal, MAX(follower->job.barrier, follower->second_at));
    lsn = MAX(lsn, follower->audit.barrier);
    for (guint i = 0; i < follower->tracks->len; i++)
        lsn = MAX(lsn, ((const Track *)follower->tracks->pdata[i])->latest_at);
    return lsn;
}

/* The first peek at a large backlog is short, so that the importer works while the rest is read. */
static Lsn peek_end(Loop *loop, Lsn head)
{
    Lsn from = loop->follower->position;
    bool is_short = !loop->has_peeked && head - from > FAR_BEHIND;
    loop->has_peeked = true;
    return from + MIN(is_short ? (head - from) / 3 : head - from, LARGEST_PEEK);
}

static bool start_reading(Loop *loop, Error *err)
{
    Follower *follower = loop->follower;
    bool once = follower->export->once;
    Lsn wanted = awaited(loop);
    Lsn head = MAX(follower->poll.flushed, wanted);
    bool behind = head > follower->position + NEAR_THE_HEAD;
    if (once && follower->position >= wanted && !(behind && follower->job.copier != NULL))
        return true;

    const Publications *publications = follower->poll.publications;
    g_autoptr(GString) names = g_string_new(NULL);
    if (publications != NULL)
        sql_append_name(names, publications->rows.name);
    if (publications != NULL && follower->reads_second)
        sql_append_name(g_string_append(names, ","), publications->inserts.name);
    const char *const pgoutput[] = {"proto_version", "1", "publication_names", names->str, NULL};
    const char *const *options =
        publications != NULL ? pgoutput : wal2json_options(follower->capture.exact_numbers);
    if (behind) {
        g_autofree char *size = format_size((int64_t)(head - follower->position));
        log_info("catching up on %s of the source's log", size);
    }
    if (loop->cannot_peek || !(once || behind))
        return stream_confirm(follower->stream, follower->confirmed, err) &&
               stream_go_live(follower->stream, options, follower->position, err);
    /* A peek starts where the slot stands. */
    bool slot_is_here = follower->position == follower->confirmed;
    return (slot_is_here ? stream_confirm(follower->stream, follower->confirmed, err)
                         : submit_and_confirm(follower, err)) &&
           stream_peek(follower->stream, options, peek_end(loop, head), err);
}

/*
 * Naming a publication fails for any change that is older than it, so the second one is read only
 * from a point after which no such change can commit.
 */
static bool adopt_second_publication(Follower *follower, Error *err)
{
    const Poll *poll = &follower->poll;
    if (follower->reads_second || poll->publications == NULL || poll->publications->inserts.id == 0)
        return true;
    if (follower->second_xid == 0) {
        g_autoptr(PGresult) next = db_query(follower_db(follower), "SELECT txid_current()", err);
        follower->second_xid = next == NULL ? 0 : (uint64_t)db_int(next, 0, 0);
        return next != NULL && poll_catalog(follower, err);
    }
    if (follower->second_at == 0)
        return poll->snapshot.xmin < follower->second_xid ||
               log_barrier(follower_db(follower), &follower->second_at, err);
    if (follower->position < follower->second_at || stream_mode(follower->stream) == STREAM_PEEKING)
        return true;
    follower->reads_second = follower->dirty = true;
    return (stream_mode(follower->stream) == STREAM_IDLE || stream_stop(follower->stream, err)) &&
           submit_and_confirm(follower, err);
}

static bool is_settled(const Loop *loop, const Track *track)
{
    const Error *problem = track_problem(track);
    const TableCopy *copy = &track->copy;
    if (problem != NULL && problem != copy->failure)
        return problem->kind != ERROR_TRANSIENT ||
               g_get_monotonic_time() > loop->began + ONCE_PATIENCE;
    return track->latest_at == 0 &&
           (copy->phase == PHASE_NONE || (problem != NULL && copy->attempts >= ONCE_COPY_ATTEMPTS));
}

static bool has_finished(const Loop *loop)
{
    const Follower *follower = loop->follower;
    if (!follower->export->once || follower->position < loop->goal ||
        follower->job.copier != NULL || stream_mode(follower->stream) == STREAM_PEEKING)
        return false;
    for (guint i = 0; i < follower->tracks->len; i++)
        if (!is_settled(loop, follower->tracks->pdata[i]))
            return false;
    return !audit_is_due(follower);
}

static bool tick(Loop *loop, Error *err)
{
    Follower *follower = loop->follower;
    Stream *stream = follower->stream;
    if (stop_requested())
        return error_stopped(err);
    if (g_get_monotonic_time() >= follower->poll.next && !poll_catalog(follower, err))
        return false;
    if (!reconcile_reached(follower, err) || !adopt_second_publication(follower, err) ||
        !copies_tend(follower, err) || !audit_tend(follower, err) ||
        !submit_when_due(follower, err))
        return false;
    if (stream_mode(stream) == STREAM_LIVE && !loop->cannot_peek &&
        follower->poll.flushed > follower->position + FAR_BEHIND && !stream_stop(stream, err))
        return false;
    loop->next_tick = g_get_monotonic_time() + TICK;
    loop->finished = has_finished(loop);
    return loop->finished || stream_mode(stream) != STREAM_IDLE || start_reading(loop, err);
}

/* The source could not hold a peek's result, of which it has therefore sent nothing. */
static bool fall_back_on_streaming(Loop *loop, Error *err)
{
    if (loop->cannot_peek || (!error_has_code(err, "53400") && !error_has_code(err, "53100")))
        return false;
    log_warning("streaming the backlog, which is slower: %s", err->message);
    loop->cannot_peek = true;
    /* The failed peek's plugin may remember having sent the tables' layouts. */
    return stream_stop(loop->follower->stream, err);
}

static bool rest(Follower *follower, Error *err)
{
    if (follower->job.copier == NULL || copier_wait(follower->job.copier, TICK))
        return stop_sleep(MILLISECONDS, err);
    return true;
}

static bool turn(Loop *loop, Error *err)
{
    Follower *follower = loop->follower;
    if (stream_mode(follower->stream) == STREAM_IDLE)
        return tick(loop, err) && (loop->finished || stream_mode(follower->stream) != STREAM_IDLE ||
                                   rest(follower, err));
    StreamItem item;
    if (!stream_next(follower->stream, follower->job.copier != NULL ? TICK : QUIET_TICK, &item,
                     err))
        return fall_back_on_streaming(loop, err);
    if (item.message != NULL && !take_message(follower, &item, err))
        return false;
    if (follower->in_transaction)
        return !stop_requested() || error_stopped(err);
    follower->position = MAX(follower->position, item.progress);
    return g_get_monotonic_time() < loop->next_tick || tick(loop, err);
}

static bool conclude(Follower *follower, Error *err)
{
    if (stream_mode(follower->stream) == STREAM_LIVE && !stream_stop(follower->stream, err))
        return false;
    if (!submit_and_confirm(follower, err))
        return false;
    unsigned failed = 0;
    ErrorKind kind = ERROR_FAILED;
    for (guint i = 0; i < follower->tracks->len; i++) {
        const Error *problem = track_problem(follower->tracks->pdata[i]);
        failed += problem != NULL;
        if (problem != NULL && problem->kind == ERROR_USAGE)
            kind = ERROR_USAGE;
    }
    if (failed == 0 && follower->audit.abandoned > 0)
        return error_set(err, ERROR_FAILED, "%u of the tables could not be verified",
                         follower->audit.abandoned);
    return failed == 0 ||
           error_set(err, kind, "%u of the tables could not be followed; the others are published",
                     failed);
}

bool follower_run(Follower *follower, Error *err)
{
    Export *export = follower->export;
    if (follower->dormant)
        return export->once || follower_await_tables(export, err);
    Loop loop = {.follower = follower, .began = g_get_monotonic_time()};
    if (export->once &&
        (!log_barrier(follower_db(follower), &loop.goal, err) || !poll_catalog(follower, err)))
        return false;
    int64_t goal_time = follower->poll.source_time;
    while (!loop.finished)
        if (!turn(&loop, err))
            return false;
    bool concluded = conclude(follower, err);
    if (follower->confirmed >= loop.goal)
        report_caught_up(goal_time);
    return concluded;
}

static bool may_ever_follow(const Config *config)
{
    for (guint i = 0; i < config->tables->len; i++) {
        const TableRule *rule = &((const TableEntry *)config->tables->pdata[i])->rule;
        if ((rule->mode == MODE_DEFAULT || rule->mode == MODE_CDC) && !rule->skip &&
            rule->query == NULL)
            return true;
    }
    return false;
}

bool follower_await_tables(Export *export, Error *err)
{
    g_autoptr(Source) source = NULL;
    while (may_ever_follow(export->config)) {
        if (!stop_sleep(MIN(export->config->batch.interval, AWAIT_PERIOD), err) ||
            (source == NULL && (source = connect_for_tables(export->config, err)) == NULL))
            return false;
        g_autoptr(GPtrArray) plans = export_plan_tables(export, source, err);
        if (plans == NULL)
            return false;
        if (plans_have_mode(plans, MODE_CDC))
            return ask_for_new_session(err);
    }
    return true;
}
