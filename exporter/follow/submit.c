#include "exporter/follow/state.h"

#include "common/base/clock.h"
#include "common/report/report.h"

static bool drain_filters(Follower *follower, Error *err)
{
    for (guint i = 0; follower->changed && i < follower->tracks->len; i++) {
        Track *track = follower->tracks->pdata[i];
        if ((track->live != NULL && !feed_drain(track->live, err)) ||
            (track->copy.feed != NULL && !feed_drain(track->copy.feed, err)))
            return false;
    }
    return true;
}

/* The lanes keep their list of steps, so the new parcel takes it over. */
static Parcel *take_parcel(Follower *follower)
{
    Parcel *full = follower->parcel;
    follower->parcel = parcel_new_idle(follower->export->publisher);
    GPtrArray *lanes_list = full->steps;
    full->steps = follower->parcel->steps;
    follower->parcel->steps = lanes_list;
    while (lanes_list->len > 0)
        g_ptr_array_add(full->steps, g_ptr_array_steal_index(lanes_list, 0));
    return full;
}

/* Their times must be remembered, so that they go on rising after a restart. */
static bool adds_versions(const Parcel *parcel)
{
    for (guint i = 0; i < parcel->steps->len; i++)
        if (((const Step *)parcel->steps->pdata[i])->shape->keep == KEEP_HISTORY)
            return true;
    return false;
}

bool submit_parcel(Follower *follower, Error *err)
{
    bool needs_catalog = follower->changed && follower->capture.plugin == PLUGIN_WAL2JSON;
    if ((needs_catalog || follower->unseen->len > 0) && !poll_catalog(follower, err))
        return false;
    if (!drain_filters(follower, err) || !compactor_flush(follower->compactor, err))
        return false;
    copies_release(follower);
    follower->dirty |= follower->unseen->len > 0 || adds_versions(follower->parcel);
    follower->changed = false;
    follower->submit_time = g_get_monotonic_time();
    if (follower->parcel->steps->len == 0 && !follower->dirty &&
        follower->position == follower->submitted)
        return true;

    Parcel *parcel = take_parcel(follower);
    parcel->position = g_strdup_printf(LSN_FORMAT, LSN_PARTS(follower->position));
    parcel->source_time = MAX(parcel->source_time, follower->commit_time);
    parcel->section = FOLLOWER_SECTION;
    parcel->state = follower->dirty ? memory_write(follower) : NULL;
    for (guint i = 0; follower->dirty && i < follower->tracks->len; i++)
        track_report(follower->tracks->pdata[i]);
    follower->dirty = false;
    follower->submitted = follower->position;
    follower->ticket = publisher_submit(follower->export->publisher, parcel);
    cJSON *horizon = cJSON_CreateObject();
    json_add_int(horizon, "xid", (int64_t)follower->poll.horizon);
    publisher_note(follower->export->publisher, HORIZON_SECTION, horizon);
    return true;
}

static void report_progress(Follower *follower)
{
    if (follower->confirmed >= follower->milestone) {
        report_caught_up(follower->milestone_time);
        follower->milestone = follower->poll.flushed;
        follower->milestone_time = follower->poll.source_time;
    }
}

bool submit_and_confirm(Follower *follower, Error *err)
{
    if (!submit_parcel(follower, err) ||
        !publisher_wait(follower->export->publisher, follower->ticket, err))
        return false;
    follower->confirmed = follower->submitted;
    report_progress(follower);
    return stream_confirm(follower->stream, follower->confirmed, err);
}

bool submit_when_due(Follower *follower, Error *err)
{
    Publisher *publisher = follower->export->publisher;
    bool full = (int64_t)compactor_bytes(follower->compactor) >= follower->config->batch.size;
    if (full && !publisher_wait(publisher, follower->ticket, err))
        return false;
    /* While the last parcel is on its way, waiting only compacts the next one further. */
    if (publisher_done(publisher) < follower->ticket)
        return true;
    if (follower->confirmed < follower->submitted && stream_mode(follower->stream) != STREAM_IDLE) {
        follower->confirmed = follower->submitted;
        if (!stream_confirm(follower->stream, follower->confirmed, err))
            return false;
    }
    report_progress(follower);

    /* A position alone costs a write to the store, so it goes no more than once a second. */
    int64_t interval = follower->config->batch.interval;
    int64_t waited = g_get_monotonic_time() - follower->submit_time;
    bool has_news = follower->changed || follower->dirty;
    bool due = has_news
                   ? waited >= interval
                   : follower->position > follower->submitted && waited >= MAX(interval, SECONDS);
    /* In a backlog, the clock would only split what compacts better together. */
    return !(full ||
             (due && (stream_mode(follower->stream) != STREAM_PEEKING || follower->dirty))) ||
           submit_parcel(follower, err);
}
