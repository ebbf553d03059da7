/*
 * A copy is the table in one snapshot, plus every transaction of the stream that the snapshot does
 * not see. Those wait in the exporter until the last row is gathered, and then go to the side
 * table.
 */
#include "exporter/follow/state.h"

#include "common/base/clock.h"
#include "common/base/log.h"

#define FIRST_RETRY (200 * MILLISECONDS)
#define LONGEST_RETRY (5 * MINUTES)
#define WRITERS_RETRY (50 * MILLISECONDS)
/* After these, a repair copies the whole table. */
#define SCOPED_ATTEMPTS 2

void copy_clear(TableCopy *copy)
{
    g_free(copy->id);
    errand_free(copy->repair);
    feed_free(copy->feed);
    plan_unref(copy->plan);
    g_clear_pointer(&copy->held, g_ptr_array_unref);
    g_clear_pointer(&copy->writers, g_hash_table_unref);
    g_free(copy->failure);
    *copy = (TableCopy){0};
}

void copy_reset(Follower *follower, Track *track, bool again)
{
    TableCopy *copy = &track->copy;
    if (copy->phase == PHASE_RUNNING)
        copier_abandon(follower->job.copier, copy->index);
    if (again && copy->phase > PHASE_WANTED)
        log_info("starting the copy of table %s again", track->label);
    follower->dirty |= copy->phase == PHASE_GATHERED;
    follower->routes_stale |= copy->plan != NULL;
    unsigned attempts = copy->attempts + (copy->phase > PHASE_WANTED);
    copy_clear(copy);
    if (again)
        *copy = (TableCopy){.phase = PHASE_WANTED, .attempts = attempts};
}

void copy_open_side(Follower *follower, Track *track)
{
    TableCopy *copy = &track->copy;
    copy->held = g_ptr_array_new_with_free_func((GDestroyNotify)step_free);
    copy->feed = feed_new(follower->compactor, follower_db(follower), copy->plan,
                          (LaneOptions){.copy = copy->id, .steps = copy->held});
    feed_set_scope(copy->feed, copy->scope);
    follower->routes_stale = true;
}

/* NULL unless some of the table's buckets are to be sent again. */
static Errand *repair_of(const Follower *follower, const Track *track)
{
    g_autoptr(Errand) errand = verifier_errand(follower->export->verifier, track->latest);
    return errand != NULL && errand->scope != NULL ? g_steal_pointer(&errand) : NULL;
}

static const Scope *scope_of(const Follower *follower, const Track *track, const Errand *repair)
{
    bool suffices = repair != NULL && track->sound && track->copy.attempts < SCOPED_ATTEMPTS &&
                    !rounds_want_copy(follower->export->rounds, track->latest, track->round);
    return suffices ? repair->scope : NULL;
}

static void start(Follower *follower, const GPtrArray *tracks)
{
    CopyJob *job = &follower->job;
    g_autoptr(GPtrArray) plans = g_ptr_array_new();
    g_autoptr(GPtrArray) repairs = g_ptr_array_new(), scopes = g_ptr_array_new();
    int64_t round = rounds_current(follower->export->rounds);
    for (guint i = 0; i < tracks->len; i++) {
        const Track *track = tracks->pdata[i];
        g_ptr_array_add(plans, track->latest);
        g_ptr_array_add(repairs, repair_of(follower, track));
        g_ptr_array_add(scopes, (Scope *)scope_of(follower, track, repairs->pdata[i]));
    }
    job->time = job->source->snapshot_time;
    job->hold = parcel_new(follower->export->publisher);
    job->copier = copier_start_scoped(follower->export, job->source, plans, scopes);
    for (guint i = 0; i < tracks->len; i++) {
        Track *track = tracks->pdata[i];
        TableCopy *copy = &track->copy;
        unsigned attempts = copy->attempts;
        copy_clear(copy);
        *copy = (TableCopy){.phase = PHASE_RUNNING,
                            .id = g_strdup(copier_id(job->copier, i)),
                            .plan = plan_ref(track->latest),
                            .repair = repairs->pdata[i],
                            .scope = scopes->pdata[i],
                            .index = i,
                            .round = round,
                            .attempts = attempts};
        copy_open_side(follower, track);
        g_autofree char *notice = eligibility_notice(copy->plan);
        if (notice != NULL)
            log_warning("%s", notice);
        log_write(tracks->len > 10 ? LOG_DEBUG : LOG_INFO, "copying %stable %s",
                  copy->scope != NULL ? "the differing buckets of " : "", copy->plan->source_label);
        track_report(track);
    }
    if (tracks->len > 10)
        log_info("copying %u tables", tracks->len);
}

void copies_start_all(Follower *follower)
{
    g_autoptr(GPtrArray) tracks = g_ptr_array_new();
    for (guint i = 0; i < follower->tracks->len; i++)
        if (((Track *)follower->tracks->pdata[i])->copy.phase == PHASE_WANTED)
            g_ptr_array_add(tracks, follower->tracks->pdata[i]);
    start(follower, tracks);
}

void copies_end_job(Follower *follower)
{
    CopyJob *job = &follower->job;
    g_clear_pointer(&job->copier, copier_free);
    g_clear_pointer(&job->source, source_free);
    g_clear_pointer(&job->hold, parcel_free);
    snapshot_clear(&job->snapshot);
}

static bool is_due(const Follower *follower, const Track *track, int64_t now)
{
    const Publications *publications = follower->poll.publications;
    return track->copy.phase == PHASE_WANTED && now >= track->copy.not_before &&
           (publications == NULL || follower->reads_second ||
            !publications_second_carries(publications, track->latest->table));
}

/* A transaction that was writing when its table was published is streamed only in part. */
static bool outwait_writers(Track *track, const PGresult *locks)
{
    TableCopy *copy = &track->copy;
    GHashTable *still = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int row = 0; row < PQntuples(locks); row++) {
        const char *writer = db_text(locks, row, 1), *process = db_text(locks, row, 2);
        /* Preparing a transaction changes its name. */
        if (source_table_heap(track->latest->table, (uint32_t)db_int(locks, row, 0)) == NULL ||
            (copy->writers != NULL && process != NULL &&
             !g_hash_table_contains(copy->writers, writer)))
            continue;
        g_hash_table_add(still, g_strdup(writer));
        if (copy->writers != NULL && copy->failure == NULL) {
            error_set(copy->failure = g_new(Error, 1), ERROR_TRANSIENT,
                      "the copy of table %s waits for an open transaction that has written to it, "
                      "in process %s",
                      track->label, process != NULL ? process : "none (it is prepared)");
            track_report(track);
        }
    }
    g_clear_pointer(&copy->writers, g_hash_table_unref);
    copy->writers = still;
    return g_hash_table_size(still) == 0;
}

static bool has_no_writer_to_fear(const Track *track)
{
    return track->published_whole ||
           (track->copy.writers != NULL && g_hash_table_size(track->copy.writers) == 0);
}

/* `*ready` tells whether any copy can start. */
static bool look_at_writers(Follower *follower, bool *ready, Error *err)
{
    int64_t now = g_get_monotonic_time();
    g_autoptr(PGresult) locks = NULL;
    for (guint i = 0; i < follower->tracks->len; i++) {
        Track *track = follower->tracks->pdata[i];
        if (!is_due(follower, track, now))
            continue;
        if (!has_no_writer_to_fear(track) && locks == NULL &&
            (locks = db_query(follower_db(follower),
                              "SELECT relation, virtualtransaction, pid FROM pg_locks WHERE granted"
                              " AND mode = 'RowExclusiveLock' AND database = (SELECT oid"
                              " FROM pg_database WHERE datname = current_database())",
                              err)) == NULL)
            return false;
        if (has_no_writer_to_fear(track) || outwait_writers(track, locks))
            *ready = true;
        else
            track->copy.not_before = now + WRITERS_RETRY;
    }
    return true;
}

static bool start_due(Follower *follower, Error *err)
{
    CopyJob *job = &follower->job;
    bool ready = false, current = false;
    if (!look_at_writers(follower, &ready, err))
        return false;
    if (!ready)
        return true;
    if ((job->source = connect_for_tables(follower->config, err)) == NULL ||
        !job->source->ops->begin(job->source, err) ||
        !poll_in_snapshot(follower, job->source, &current, err))
        return false;
    g_autoptr(GPtrArray) tracks = g_ptr_array_new();
    int64_t now = g_get_monotonic_time();
    for (guint i = 0; i < follower->tracks->len; i++)
        if (is_due(follower, follower->tracks->pdata[i], now) &&
            has_no_writer_to_fear(follower->tracks->pdata[i]))
            g_ptr_array_add(tracks, follower->tracks->pdata[i]);
    /* A commit that the stream has passed, and the snapshot does not see, would be in neither. */
    if (!current || follower->unseen->len > 0 || tracks->len == 0) {
        copies_end_job(follower);
        return poll_catalog(follower, err);
    }
    snapshot_copy(&job->snapshot, &follower->poll.snapshot);
    if (!log_barrier(follower_db(follower), &job->barrier, err))
        return false;
    start(follower, tracks);
    return true;
}

static bool tend_running(Follower *follower, Track *track, Error *err)
{
    TableCopy *copy = &track->copy;
    Error failure;
    CopyProgress progress = copier_progress(follower->job.copier, copy->index, &failure);
    if (progress == COPY_GATHERED && follower->position >= follower->job.barrier) {
        copy->phase = PHASE_GATHERED;
        follower->dirty = true;
    }
    if (progress != COPY_FAILED)
        return true;
    if (failure.kind == ERROR_STOPPED)
        return error_stopped(err);
    copy_reset(follower, track, true);
    copy->failure = g_memdup2(&failure, sizeof failure);
    copy->not_before =
        g_get_monotonic_time() + MIN(FIRST_RETRY << MIN(copy->attempts, 16U), LONGEST_RETRY);
    track_report(track);
    return poll_catalog(follower, err);
}

static void release(Follower *follower, TableCopy *copy)
{
    while (copy->held->len > 0)
        g_ptr_array_add(follower->parcel->steps, g_ptr_array_steal_index(copy->held, 0));
}

static bool is_running(const Follower *follower)
{
    for (guint i = 0; i < follower->tracks->len; i++)
        if (((const Track *)follower->tracks->pdata[i])->copy.phase == PHASE_RUNNING)
            return true;
    return false;
}

void copies_release(Follower *follower)
{
    for (guint i = 0; i < follower->tracks->len; i++) {
        Track *track = follower->tracks->pdata[i];
        if (track->copy.phase == PHASE_GATHERED)
            release(follower, &track->copy);
    }
    CopyJob *job = &follower->job;
    if (job->hold != NULL && !is_running(follower)) {
        parcel_hold(follower->parcel, job->hold);
        g_clear_pointer(&job->hold, parcel_free);
    }
}

static bool land(Follower *follower, Track *track, Error *err)
{
    TableCopy *copy = &track->copy;
    if (!feed_flush(copy->feed, err))
        return false;
    if (copy->scope != NULL && (!track->sound || feed_lacks_cells(copy->feed))) {
        copy_reset(follower, track, true);
        return true;
    }
    if (!track_unfollow(follower, track, err))
        return false;
    release(follower, copy);
    Step *step = step_new(ACTION_REPLACE, copy->plan->shape, copy->id);
    step_set_scope(step, copy->scope);
    step->at = MAX(follower->job.time, follower->commit_time);
    if (step->at == 0)
        step->at = follower->poll.source_time;
    g_ptr_array_add(follower->parcel->steps, step);
    follower->parcel->source_time = step->at;
    track->time_floor = step->at = MAX(step->at, track_latest_time(follower, track) + 1);

    if (copy->repair != NULL)
        verifier_repaired(follower->export->verifier, copy->plan, copy->repair);
    track->copied |= copy->scope == NULL;
    track->landed = track->sound = track->published_whole = true;
    track->round = copy->round;
    track_retire_columns(track, NULL, copy->plan->shape);
    track_follow(follower, track, copy->plan);
    copy_clear(copy);
    return true;
}

/* First copies appear together, unless one of them is in trouble. */
static bool land_gathered(Follower *follower, Error *err)
{
    bool any = false;
    for (guint i = 0; i < follower->tracks->len; i++) {
        const Track *track = follower->tracks->pdata[i];
        const TableCopy *copy = &track->copy;
        if (copy->phase == PHASE_RUNNING || (copy->phase == PHASE_WANTED && !track->landed &&
                                             copy->attempts == 0 && copy->failure == NULL))
            return true;
        any |= copy->phase == PHASE_GATHERED;
    }
    for (guint i = 0; i < follower->tracks->len; i++) {
        Track *track = follower->tracks->pdata[i];
        if (track->copy.phase == PHASE_GATHERED && !land(follower, track, err))
            return false;
    }
    return !any || submit_parcel(follower, err);
}

static void take_request(Follower *follower, Track *track)
{
    int64_t round = track->copy.phase > PHASE_WANTED ? track->copy.round : track->round;
    if (track->copy.phase == PHASE_WANTED || track->latest == NULL ||
        track->latest->problem != NULL)
        return;
    g_autoptr(Errand) repair = track->copy.phase == PHASE_NONE ? repair_of(follower, track) : NULL;
    if (repair != NULL || rounds_want_copy(follower->export->rounds, track->latest, round))
        copy_reset(follower, track, true);
}

bool copies_tend(Follower *follower, Error *err)
{
    CopyJob *job = &follower->job;
    for (guint i = 0; i < follower->tracks->len; i++) {
        Track *track = follower->tracks->pdata[i];
        take_request(follower, track);
        if (track->copy.phase == PHASE_RUNNING && !tend_running(follower, track, err))
            return false;
    }
    if (!land_gathered(follower, err))
        return false;
    if (job->copier != NULL && !is_running(follower) && copier_wait(job->copier, 0)) {
        if (!submit_parcel(follower, err))
            return false;
        copies_end_job(follower);
    }
    return job->copier != NULL || start_due(follower, err);
}
