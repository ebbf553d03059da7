/* Claims the pipeline, and then resumes it or sets it up. */
#include "exporter/follow/state.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "exporter/follow/inspect.h"
#include "exporter/sources/postgres/postgres.h"

#include <string.h>

/* Long enough for the source to notice that an exporter was killed. */
#define ONCE_LEAD_PATIENCE (10 * SECONDS)
/* Stored before the slot is made, so that a slot without it is known to be someone else's. */
#define INTENT "0/0"

Source *connect_for_tables(const Config *config, Error *err)
{
    Source *source = source_open(config, err);
    if (source != NULL)
        ((PostgresSource *)source)->skips_queries = true;
    return source;
}

void follower_free(Follower *follower)
{
    if (follower == NULL)
        return;
    stream_free(follower->stream);
    copies_end_job(follower);
    audit_end(follower);
    g_hash_table_unref(follower->routes);
    g_ptr_array_unref(follower->tracks);
    g_clear_pointer(&follower->compactor, compactor_free);
    parcel_free(follower->parcel);
    follower->decoder->free(follower->decoder);
    g_free(follower->poll.fingerprint);
    snapshot_clear(&follower->poll.snapshot);
    publications_free(follower->poll.publications);
    g_array_unref(follower->unseen);
    slot_clear(&follower->slot);
    g_free(follower->server.system);
    source_free(follower->control);
    g_free(follower);
}

static bool claim(Follower *follower, bool once, Error *err)
{
    const Config *config = follower->config;
    Refusals refusals = {0};
    if ((follower->control = connect_for_tables(config, err)) == NULL)
        return false;
    Db *db = follower_db(follower);
    follower->capture = (Capture){.plugin = config->source.plugin, .server_version = db->version};
    return slot_read(db, config, &follower->slot, err) &&
           server_check(db, config, &follower->slot, refusals_log, &refusals, err) &&
           refusals_conclude(&refusals, err) &&
           (follower->stream = stream_open(config, follower->slot.name,
                                           once ? ONCE_LEAD_PATIENCE : INT64_MAX, err)) != NULL &&
           slot_read(db, config, &follower->slot, err) &&
           server_identify(stream_db(follower->stream), &follower->server, err);
}

Follower *follower_claim(const Config *config, bool once, Error *err)
{
    Follower *follower = g_new0(Follower, 1);
    follower->config = config;
    follower->tracks = g_ptr_array_new_with_free_func((GDestroyNotify)track_free);
    follower->routes = routes_new();
    follower->unseen = g_array_new(false, false, sizeof(uint32_t));
    follower->decoder =
        config->source.plugin == PLUGIN_WAL2JSON ? wal2json_decoder_new() : pgoutput_decoder_new();
    if (claim(follower, once, err))
        return follower;
    follower_free(follower);
    return NULL;
}

static bool resume(Follower *follower, const cJSON *section, Error *err)
{
    const Origin *origin = follower->export->origin;
    follower->position = follower->submitted = follower->confirmed = lsn_parse(origin->position);
    follower->publication_id = (uint32_t)json_int(section, "publication", 0);
    follower->reads_second = json_flag(section, "second_publication");
    follower->start_time = json_int(section, "start_time", 0);
    follower->poll.horizon = (uint64_t)json_int(json_get(origin->state, HORIZON_SECTION), "xid", 0);
    follower->dirty |= json_int(section, "timeline", 0) != follower->server.timeline;
    follower->submit_time = follower->export->once ? g_get_monotonic_time() : 0;
    return follower->export->once || poll_catalog(follower, err);
}

/* A pipeline that has batches already goes on without the tables that it cannot follow. */
static bool check_before_changing(Follower *follower, Error *err)
{
    Refusals refusals = {0};
    g_autoptr(GPtrArray) plans = export_plan_tables(follower->export, follower->control, err);
    g_autoptr(GPtrArray) followed =
        plans == NULL ? NULL
                      : inspect_tables(follower_db(follower), follower->config, &follower->capture,
                                       plans, refusals_log, &refusals, err);
    if (followed == NULL)
        return false;
    for (guint i = 0; follower->export->origin->number == 0 && i < followed->len; i++)
        if (((TablePlan *)followed->pdata[i])->problem != NULL)
            refusals_log(&refusals, ((TablePlan *)followed->pdata[i])->problem);
    return refusals_conclude(&refusals, err);
}

static bool store_intent(Follower *follower, Error *err)
{
    Publisher *publisher = follower->export->publisher;
    Parcel *parcel = parcel_new(publisher);
    parcel->position = g_strdup(INTENT);
    return publisher_wait(publisher, publisher_submit(publisher, parcel), err);
}

/* Leaves job.source in the snapshot that shows all that precedes the slot's stream. */
static bool make_slot(Follower *follower, Error *err)
{
    g_autofree char *snapshot = NULL;
    CopyJob *job = &follower->job;
    return (job->source = connect_for_tables(follower->config, err)) != NULL &&
           slot_create(stream_db(follower->stream), follower_db(follower), follower->config,
                       &follower->slot, &snapshot, err) &&
           postgres_begin_in(job->source, snapshot, err);
}

static void start_without_copies(Follower *follower)
{
    for (guint i = 0; i < follower->tracks->len; i++) {
        Track *track = follower->tracks->pdata[i];
        if (track->copy.phase != PHASE_WANTED)
            continue;
        copy_reset(follower, track, false);
        track->landed = track->sound = true;
        track->round = rounds_current(follower->export->rounds);
        track_follow(follower, track, track->latest);
        Step *step = step_new(ACTION_MERGE, track->latest->shape, NULL);
        step->at = follower->poll.source_time;
        g_ptr_array_add(follower->parcel->steps, step);
    }
}

static bool choose_start(Follower *follower, const char *start, Error *err)
{
    follower->position = lsn_parse(start);
    if (follower->position != 0)
        return true;
    follower->position = follower->slot.confirmed;
    if (strcmp(start, "now") == 0)
        return !follower->slot.given ||
               log_barrier(follower_db(follower), &follower->position, err);
    clock_parse(start, &follower->start_time);
    return true;
}

static bool set_up(Follower *follower, bool first, Error *err)
{
    Slot *slot = &follower->slot;
    const char *start = first ? follower->config->source.start : "snapshot";
    bool copies = strcmp(start, "snapshot") == 0;
    if (!inspect_start(follower->config, slot, start, &follower->server, err) ||
        !check_before_changing(follower, err) || !store_intent(follower, err))
        return false;
    if (slot->exists && !slot->given && !slot_drop(follower_db(follower), slot, err))
        return false;
    /* The publication must be older than the slot. */
    if (!poll_catalog(follower, err))
        return false;
    const Publications *publications = follower->poll.publications;
    follower->publication_id = publications == NULL ? 0 : publications->rows.id;
    follower->reads_second = publications != NULL && publications->inserts.id != 0 && !slot->given;

    bool current = false;
    if (!slot->given && (!make_slot(follower, err) ||
                         !poll_in_snapshot(follower, follower->job.source, &current, err)))
        return false;
    if (!choose_start(follower, start, err))
        return false;
    follower->confirmed = slot->confirmed;
    if (copies && current)
        copies_start_all(follower);
    else
        copies_end_job(follower);
    if (!copies)
        start_without_copies(follower);
    follower->dirty = true;
    /* Until a first copy has something to show, a restart loses nothing by making a new slot. */
    bool may_wait = follower->parcel->patient = first && copies;
    return submit_parcel(follower, err) &&
           (may_wait || publisher_wait(follower->export->publisher, follower->ticket, err));
}

/* After `teardown`, a pipeline whose tables have all left mode "cdc" needs no slot. */
static bool retire_if_unneeded(Follower *follower, Error *err)
{
    g_autoptr(GPtrArray) plans = export_plan_tables(follower->export, follower->control, err);
    if (plans == NULL || plans_have_mode(plans, MODE_CDC))
        return plans != NULL;
    follower->dormant = true;
    g_clear_pointer(&follower->stream, stream_free);
    publisher_note(follower->export->publisher, FOLLOWER_SECTION, cJSON_CreateNull());
    return true;
}

static bool start_over(Follower *follower, const Error *gap, Error *err)
{
    bool allowed =
        follower->export->origin->recovers != NULL ||
        (follower->config->source.on_slot_lost == SLOT_LOST_RESYNC && follower->tracks->len > 0);
    if (!allowed) {
        *err = *gap;
        return false;
    }
    log_warning("%s; copying every table again", gap->message);
    for (guint i = 0; i < follower->tracks->len; i++) {
        Track *track = follower->tracks->pdata[i];
        track->published_whole = false;
        copy_reset(follower, track, false);
        if (!track_unfollow(follower, track, err))
            return false;
    }
    g_array_set_size(follower->unseen, 0);
    return set_up(follower, false, err);
}

bool follower_prepare(Follower *follower, Export *export, Error *err)
{
    follower->export = export;
    follower->parcel = parcel_new_idle(export->publisher);
    follower->compactor = compactor_new(publisher_staging(export->publisher));
    const cJSON *section = json_get(export->origin->state, FOLLOWER_SECTION);
    Db *db = follower_db(follower);
    if (!follower->slot.exists && cJSON_IsObject(section) && !retire_if_unneeded(follower, err))
        return false;
    if (follower->dormant)
        return true;
    if (follower->capture.plugin == PLUGIN_WAL2JSON &&
        !slot_probe_exact_numbers(db, &follower->slot, &follower->capture.exact_numbers, err))
        return false;
    memory_read_tracks(follower, section);
    Error gap;
    if (!inspect_continuity(db, stream_db(follower->stream), follower->config, &follower->slot,
                            &follower->server, export->origin, &gap)) {
        if (gap.kind == ERROR_DECISION)
            return start_over(follower, &gap, err);
        *err = gap;
        return false;
    }
    return cJSON_IsObject(section) ? resume(follower, section, err)
                                   : set_up(follower, export->origin->recovers == NULL, err);
}
