/* Turns a run of commits into steps, and publishes them. */
#include "exporter/sources/odbc/capture/follow.h"

#include "common/report/report.h"
#include "exporter/publish/rounds.h"

#define WIDEST_SPAN 1000000

static bool add_to_lane(void *lane, const Change *change, Error *err)
{
    return lane_add(lane, change, err);
}

static bool add_changes(Follow *follow, const Tracked *table, const char *copy, Window window,
                        Parcel *parcel, Error *err)
{
    if (log_place_compare(window.after, window.to) >= 0)
        return true;
    const Shape *shape = table->plan->shape;
    window.operations = copy != NULL ? OPERATION_ALL : shape->operations;
    Lane *lane = lane_new(follow->compactor,
                          &(LaneOptions){.shape = shape, .copy = copy, .steps = parcel->steps});
    g_autoptr(Masker) masker = masker_new(table->plan);
    ChangeSink sink = {add_to_lane, lane, masker};
    bool added = instance_read(follow->odbc, table->plan, table->instance, &window, &sink, err) &&
                 lane_flush(lane, err);
    lane_free(lane);
    return added;
}

static bool add_copy(Follow *follow, const Tracked *table, Window window, Parcel *parcel,
                     Error *err)
{
    const char *copy = copier_id(follow->copier, table->copy);
    window.after = follow->copy_start;
    if (!add_changes(follow, table, copy, window, parcel, err))
        return false;
    Step *step = step_new(ACTION_REPLACE, table->plan->shape, copy);
    step->at = follow->log.captured_until;
    g_ptr_array_add(parcel->steps, step);
    return true;
}

static bool fill_parcel(Follow *follow, Window window, Parcel *parcel, Error *err)
{
    for (guint i = 0; i < follow->roster.tables->len; i++) {
        const Tracked *table = follow->roster.tables->pdata[i];
        if (table->live && !add_changes(follow, table, NULL, window, parcel, err))
            return false;
    }
    int64_t bytes = (int64_t)compactor_bytes(follow->compactor);
    int64_t size = follow->export->config->batch.size;
    if (follow->behind || bytes > size)
        follow->span = CLAMP(follow->span * size / MAX(bytes, MAX(size / 8, 1)), 1, WIDEST_SPAN);
    for (guint i = 0; i < follow->roster.tables->len; i++) {
        const Tracked *table = follow->roster.tables->pdata[i];
        if (!follow->behind && capture_copies_ready(follow, table) &&
            !add_copy(follow, table, window, parcel, err))
            return false;
    }
    return compactor_flush(follow->compactor, err);
}

bool capture_parcels_publish(Follow *follow, Parcel *parcel, Error *err)
{
    Publisher *publisher = follow->export->publisher;
    roster_pack(&follow->roster, parcel);
    if (parcel->steps->len == 0 && parcel->state == NULL &&
        log_place_compare(follow->position, follow->stored_position) == 0) {
        parcel_free(parcel);
        return true;
    }
    follow->stored_position = follow->position;
    parcel->position = g_strdup(follow->position.hex);
    return publisher_wait(publisher, publisher_submit(publisher, parcel), err);
}

bool capture_parcels_advance(Follow *follow, Error *err)
{
    Window window = {.log = &follow->log, .after = follow->position};
    if (!capture_log_step(&follow->log, follow->odbc, window.after, follow->span, &window.to,
                          &window.time, err))
        return false;
    follow->behind = log_place_compare(window.to, follow->log.end) < 0;
    g_autoptr(Parcel) parcel = parcel_new(follow->export->publisher);
    if (!fill_parcel(follow, window, parcel, err))
        return err->kind == ERROR_FAILED && capture_catalog_changed(follow) &&
               ask_for_new_session(err);
    if (!capture_gaps_check_again(follow, err))
        return false;
    for (guint i = 0; i < follow->roster.tables->len; i++) {
        Tracked *table = follow->roster.tables->pdata[i];
        if (follow->behind || !capture_copies_ready(follow, table))
            continue;
        table->copying = false;
        table->live = true;
        table->basis = table->copy_basis;
        if (table->repair != NULL)
            verifier_repaired(follow->export->verifier, table->plan, table->repair);
        g_clear_pointer(&table->repair, errand_free);
        report_table(table->plan->label, TABLE_CURRENT, NULL);
    }
    follow->position = window.to;
    parcel->source_time = parcel->steps->len > 0 ? window.time : 0;
    return capture_parcels_publish(follow, g_steal_pointer(&parcel), err);
}

bool capture_parcels_start_empty(Follow *follow, Error *err)
{
    Parcel *parcel = parcel_new(follow->export->publisher);
    for (guint i = 0; i < follow->roster.tables->len; i++) {
        Tracked *table = follow->roster.tables->pdata[i];
        if (table->failed)
            continue;
        table->live = true;
        table->basis = (Basis){rounds_current(follow->export->rounds),
                               log_place(g_hash_table_lookup(follow->starts, table->instance))};
        g_ptr_array_add(parcel->steps, step_new(ACTION_MERGE, table->plan->shape, NULL));
        report_table(table->plan->label, TABLE_CURRENT, NULL);
    }
    return capture_parcels_publish(follow, parcel, err);
}
