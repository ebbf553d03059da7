#include "exporter/follow/state.h"

#include "common/base/log.h"
#include "common/report/report.h"
#include "exporter/follow/drift.h"
#include "exporter/follow/layout.h"

#include <string.h>

typedef struct {
    Follower *follower;
    DriftContext drift;
    Lsn barrier; /* 0 until a table needs it */
    GHashTable *plans_by_label, *tracks_by_label;
    GHashTable *tracks_by_id; /* of the source tables that are being followed */
} Review;

static void replace_plan(TablePlan **field, const TablePlan *plan)
{
    TablePlan *earlier = *field;
    *field = plan == NULL ? NULL : plan_ref(plan);
    plan_unref(earlier);
}

/* The newest description that the track has judged. */
static const TablePlan *baseline(const Track *track)
{
    if (track->latest != NULL)
        return track->latest->problem == NULL ? track->latest : NULL;
    return track->copy.plan != NULL ? track->copy.plan : track->known;
}

/* Changes to a table that had been followed by itself could be taken for the partition's. */
static bool gained_a_followed_table(const Review *review, const TablePlan *earlier,
                                    const TablePlan *plan)
{
    const GArray *heaps = plan->table->heaps;
    for (guint i = 0; i < heaps->len; i++) {
        uint32_t id = g_array_index(heaps, Heap, i).id;
        if (source_table_heap(earlier->table, id) == NULL &&
            g_hash_table_contains(review->tracks_by_id, GUINT_TO_POINTER(id)))
            return true;
    }
    return false;
}

static bool refresh_live(Follower *follower, Track *track, const TablePlan *plan, Error *err)
{
    g_autoptr(TablePlan) known = layout_refresh(follower->config, track->known, plan);
    if (known == NULL)
        return track_lose(follower, track, "its configuration has changed", false, err);
    replace_plan(&track->known, known);
    return true;
}

static bool judge(Review *review, Track *track, const TablePlan *earlier, const TablePlan *plan,
                  Error *err)
{
    Follower *follower = review->follower;
    const char *columns = drift_of_columns(earlier, plan, track->retired);
    if (columns == NULL && track->known != NULL)
        columns = drift_of_columns(track->known, plan, track->retired);
    const char *reason = columns;
    if (reason == NULL && (track->known != NULL || track->copy.plan != NULL))
        reason = gained_a_followed_table(review, earlier, plan)
                     ? "it has gained a partition with rows"
                     : drift_of_storage(earlier, plan, &review->drift);
    if (track->copy.plan != NULL) {
        g_autoptr(TablePlan) side = reason == NULL && drift_keeps_columns(track->copy.plan, plan)
                                        ? layout_refresh(follower->config, track->copy.plan, plan)
                                        : NULL;
        if (side == NULL)
            copy_reset(follower, track, true);
        else
            replace_plan(&track->copy.plan, side);
    }
    if (!drift_keeps_publication(earlier, plan)) {
        track->published_whole = false;
        g_clear_pointer(&track->copy.writers, g_hash_table_unref);
    }
    if (reason != NULL) {
        /* The stream up to here is in the known layout, unless that could reveal a hidden column.
         */
        bool may_go_on =
            columns == NULL || (!plan->any_hidden && earlier->table->id == plan->table->id);
        return track_lose(follower, track, reason, may_go_on, err);
    }
    return !track->sound || refresh_live(follower, track, plan, err);
}

static bool await_stream(Review *review, Track *track, Error *err)
{
    if (review->barrier == 0 && !log_barrier(follower_db(review->follower), &review->barrier, err))
        return false;
    track->latest_at = review->barrier;
    review->follower->dirty = review->follower->routes_stale = true;
    return true;
}

static bool review_track(Review *review, Track *track, const TablePlan *plan, Error *err)
{
    Follower *follower = review->follower;
    const TablePlan *earlier = baseline(track);
    if (plan == NULL || plan->problem != NULL) {
        if (plan == NULL && earlier != NULL)
            log_info("table %s is no longer exported; the target keeps what it has", track->label);
        /* The backlog may still hold the last changes of a table that was dropped. */
        bool may_finish = plan == NULL && track->live != NULL && !track->known->any_hidden;
        copy_reset(follower, track, false);
        track->published_whole = false;
        replace_plan(&track->latest, plan);
        follower->dirty |= track->sound;
        track->sound = false;
        return may_finish ? earlier == NULL || await_stream(review, track, err)
                          : track_unfollow(follower, track, err);
    }
    bool is_new = track->latest == NULL && !track->sound;
    if (is_new && !track_unfollow(follower, track, err))
        return false;
    earlier = baseline(track);
    if (earlier != NULL && !layout_equal(earlier, plan) &&
        (!judge(review, track, earlier, plan, err) || !await_stream(review, track, err)))
        return false;
    /* Only a new session can have stored layouts that differ from each other. */
    if (track->latest == NULL && track->sound && track->latest_at == 0 &&
        !layout_equal(track->known, plan) && !await_stream(review, track, err))
        return false;
    replace_plan(&track->latest, plan);
    if (!track->sound && track->copy.phase == PHASE_NONE)
        copy_reset(follower, track, true);
    return true;
}

/* A rename is followed only onto a name that the target has never had, from one that is now free.
 */
static bool follow_rename(Review *review, const TablePlan *plan, Track **renamed, Error *err)
{
    Follower *follower = review->follower;
    Track *track = g_hash_table_lookup(review->tracks_by_id, GUINT_TO_POINTER(plan->table->id));
    if (track == NULL || !track->sound || plan->problem != NULL ||
        g_hash_table_contains(review->plans_by_label, track->label) ||
        strcmp(track->known->definition, plan->definition) != 0)
        return true;
    g_autoptr(TablePlan) moved = layout_rename(follower->config, track->known, plan);
    if (moved == NULL)
        return true;
    if (!track_evolve(follower, track, moved, err))
        return false;
    report_table(track->label, TABLE_GONE, "renamed");
    g_hash_table_remove(review->tracks_by_label, track->label);
    g_free(track->label);
    track->label = g_strdup(plan->label);
    if (track->copy.phase != PHASE_NONE)
        copy_reset(follower, track, true);
    *renamed = track;
    return true;
}

static bool review_all(Review *review, const GPtrArray *plans, Error *err)
{
    Follower *follower = review->follower;
    for (guint i = 0; i < plans->len; i++) {
        const TablePlan *plan = plans->pdata[i];
        Track *track = g_hash_table_lookup(review->tracks_by_label, plan->label);
        if (track == NULL && !follow_rename(review, plan, &track, err))
            return false;
        if (track == NULL) {
            bool dirty = follower->dirty;
            track = track_add(follower, plan->label);
            follower->dirty = dirty;
        }
        g_hash_table_insert(review->tracks_by_label, track->label, track);
    }
    for (guint i = follower->tracks->len; i-- > 0;) {
        Track *track = follower->tracks->pdata[i];
        if (!review_track(review, track, g_hash_table_lookup(review->plans_by_label, track->label),
                          err))
            return false;
        track_report(track);
        if (track->latest == NULL && !track->landed) {
            g_ptr_array_remove_index(follower->tracks, i);
            follower->routes_stale = true;
        }
    }
    return true;
}

bool reconcile_tracks(Follower *follower, const GPtrArray *plans, Error *err)
{
    const Publications *publications = follower->poll.publications;
    g_autoptr(GHashTable) plans_by_label = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) tracks_by_label = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) tracks_by_id = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < plans->len; i++)
        g_hash_table_insert(plans_by_label, ((TablePlan *)plans->pdata[i])->label, plans->pdata[i]);
    for (guint i = 0; i < follower->tracks->len; i++) {
        Track *track = follower->tracks->pdata[i];
        g_hash_table_insert(tracks_by_label, track->label, track);
        if (track->known != NULL)
            g_hash_table_insert(tracks_by_id, GUINT_TO_POINTER(track->known->table->id), track);
    }
    Review review = {.follower = follower,
                     .drift = {.db = follower_db(follower),
                               .horizon = follower->poll.horizon,
                               .by_name = publications == NULL,
                               .via_root = publications != NULL && publications->rows.via_root},
                     .plans_by_label = plans_by_label,
                     .tracks_by_label = tracks_by_label,
                     .tracks_by_id = tracks_by_id};
    return review_all(&review, plans, err);
}

bool reconcile_reached(Follower *follower, Error *err)
{
    for (guint i = 0; i < follower->tracks->len; i++) {
        Track *track = follower->tracks->pdata[i];
        if (track->latest_at == 0 || track->latest_at > follower->position)
            continue;
        track->latest_at = 0;
        if (track->copy.plan != NULL)
            replace_plan(&track->copy.plan, track->latest);
        if (track->sound ? !track_evolve(follower, track, track->latest, err)
                         : track->latest == NULL && !track_unfollow(follower, track, err))
            return false;
    }
    return true;
}
