#include "exporter/follow/state.h"

#include "common/base/log.h"
#include "common/report/report.h"

#include <string.h>

Track *track_add(Follower *follower, const char *label)
{
    Track *track = g_new0(Track, 1);
    track->label = g_strdup(label);
    track->retired = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(follower->tracks, track);
    follower->dirty = true;
    return track;
}

void track_free(Track *track)
{
    copy_clear(&track->copy);
    feed_free(track->live);
    plan_unref(track->latest);
    plan_unref(track->known);
    g_ptr_array_unref(track->retired);
    g_free(track->complaint);
    g_free(track->label);
    g_free(track);
}

/* Whether a new copy would not bring back all that the target should hold. */
static bool past_matters(const TablePlan *plan)
{
    return plan->shape->keep != KEEP_CURRENT || plan->shape->operations != OPERATION_ALL;
}

void track_follow(Follower *follower, Track *track, const TablePlan *plan)
{
    TablePlan *known = plan_ref(plan);
    plan_unref(track->known);
    track->known = known;
    /* wal2json does not announce DDL, so its changes can arrive before the catalog explains them.
     */
    bool exact = track->copied && !past_matters(plan) && plan->table->rule.where == NULL &&
                 follower->capture.plugin == PLUGIN_PGOUTPUT;
    feed_free(track->live);
    track->live = feed_new(follower->compactor, follower_db(follower), plan,
                           (LaneOptions){.exact = exact, .steps = follower->parcel->steps});
    follower->routes_stale = follower->dirty = true;
}

static void retire(Track *track, const char *name)
{
    if (!g_ptr_array_find_with_equal_func(track->retired, name, g_str_equal, NULL))
        g_ptr_array_add(track->retired, g_strdup(name));
}

void track_retire_columns(Track *track, const Shape *old, const Shape *new)
{
    for (size_t i = 0; old != NULL && i < old->column_count; i++)
        retire(track, old->columns[i].name);
    for (guint i = track->retired->len; new != NULL &&i-- > 0;)
        if (shape_find(new, track->retired->pdata[i]) >= 0)
            g_ptr_array_remove_index(track->retired, i);
}

static void note_column_changes(Track *track, const TablePlan *old, Step *step)
{
    const TablePlan *new = track->known;
    for (size_t i = 0; i < new->shape->column_count; i++) {
        const SourceColumn *column = &new->table->columns[new->columns[i]];
        const SourceColumn *before = source_table_column_numbered(old->table, column->number);
        g_autofree char *value =
            before == NULL ? feed_stage_text(track->live, i, column->missing) : NULL;
        if (before == NULL || strcmp(before->column.name, column->column.name) != 0)
            step_add_column_change(step, before == NULL ? NULL : before->column.name,
                                   column->column.name, value);
    }
    for (size_t i = 0; i < old->shape->column_count; i++)
        if (source_table_column_numbered(new->table, old->table->columns[old->columns[i]].number) ==
            NULL)
            retire(track, old->shape->columns[i].name);
}

bool track_evolve(Follower *follower, Track *track, const TablePlan *plan, Error *err)
{
    if (!feed_flush(track->live, err))
        return false;
    g_autoptr(TablePlan) old = plan_ref(track->known);
    track_follow(follower, track, plan);
    if (shape_equal(old->shape, plan->shape))
        return true;
    Step *step = step_new(ACTION_MERGE, plan->shape, NULL);
    step->at = follower->commit_time;
    if (strcmp(old->label, plan->label) != 0) {
        step->old_schema = g_strdup(old->shape->schema);
        step->old_name = g_strdup(old->shape->name);
    }
    note_column_changes(track, old, step);
    g_ptr_array_add(follower->parcel->steps, step);
    log_info("following a schema change in table %s", plan->source_label);
    return true;
}

bool track_unfollow(Follower *follower, Track *track, Error *err)
{
    follower->dirty |= track->sound;
    track->sound = false;
    if (track->live == NULL)
        return true;
    if (!feed_flush(track->live, err))
        return false;
    track_retire_columns(track, track->known->shape, NULL);
    g_clear_pointer(&track->live, feed_free);
    g_clear_pointer(&track->known, plan_unref);
    follower->routes_stale = follower->dirty = true;
    return true;
}

bool track_lose(Follower *follower, Track *track, const char *reason, bool may_go_on, Error *err)
{
    if (track->sound)
        log_info("table %s needs a new copy, because %s", track->label, reason);
    follower->dirty |= track->sound;
    track->sound = false;
    if (track->copy.phase == PHASE_NONE)
        copy_reset(follower, track, true);
    return (may_go_on && track->live != NULL && past_matters(track->known)) ||
           track_unfollow(follower, track, err);
}

int64_t track_latest_time(const Follower *follower, const Track *track)
{
    return MAX(track->time_floor, compactor_latest_time(follower->compactor, track->label));
}

const Error *track_problem(const Track *track)
{
    return track->latest == NULL            ? NULL
           : track->latest->problem != NULL ? track->latest->problem
                                            : track->copy.failure;
}

void track_report(Track *track)
{
    const Error *problem = track_problem(track);
    const char *complaint = problem == NULL ? NULL : problem->message;
    if (problem != NULL && g_strcmp0(complaint, track->complaint) != 0)
        log_failure(problem->kind == ERROR_TRANSIENT ? LOG_WARNING : LOG_ERROR, problem);
    g_free(track->complaint);
    track->complaint = g_strdup(complaint);

    TableStatus status = track->sound ? TABLE_CURRENT : track->landed ? TABLE_STALE : TABLE_WAITING;
    if (track->latest == NULL)
        status = TABLE_GONE;
    else if (track->copy.phase > PHASE_WANTED)
        status = TABLE_COPYING;
    else if (problem != NULL && problem->kind != ERROR_TRANSIENT)
        status = TABLE_FAILED;
    report_table(track->label, status, complaint);
}
