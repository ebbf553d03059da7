#include "exporter/follow/inspect.h"

#include "exporter/follow/state.h"
#include "exporter/sources/postgres/postgres.h"

#include <string.h>

static const char *fault_of_slot(const Config *config, const Slot *slot, const cJSON *section,
                                 Lsn position)
{
    if (!slot->exists)
        return "it no longer exists";
    if (slot->invalidated)
        return "the source has invalidated it, and removed log that it needed";
    if (g_strcmp0(json_string(section, "slot"), slot->name) != 0 ||
        g_strcmp0(slot->plugin, plugin_name(config->source.plugin)) != 0)
        return "the pipeline began with another slot or plugin";
    return slot->confirmed > position
               ? "it is ahead of what was published, so it was made again or read by someone else"
               : NULL;
}

static bool find_fault_of_server(Db *replication, const ServerIdentity *server,
                                 const cJSON *section, Lsn position, const char **fault, Error *err)
{
    int64_t timeline = json_int(section, "timeline", 0);
    Lsn shared = server->flushed;
    if (g_strcmp0(json_string(section, "system"), server->system) != 0)
        *fault = "source.url now leads to another server";
    else if (timeline != server->timeline &&
             !server_timeline_end(replication, server, timeline, &shared, err))
        return false;
    else if (shared < position)
        *fault = "the source was restored or failed over, and lacks changes that were published";
    return true;
}

static bool find_fault_of_publications(Db *db, const Config *config, const cJSON *section,
                                       const char **fault, Error *err)
{
    if (config->source.plugin != PLUGIN_PGOUTPUT)
        return true;
    g_autoptr(Publications) publications = publications_read(db, config, err);
    if (publications != NULL &&
        (publications->rows.id != json_int(section, "publication", 0) ||
         (json_flag(section, "second_publication") && publications->inserts.id == 0)))
        *fault = "its publication was dropped or replaced";
    return publications != NULL;
}

static bool refuse_stranger(const Slot *slot, Error *err)
{
    error_set(err, ERROR_DECISION,
              "slot %s exists, but the store holds nothing that was read from it", slot->name);
    error_detail(
        err,
        "Either the store was emptied or store.url is wrong, or another pipeline has this name.");
    return error_hint(
        err, "To copy every table again into the same target, run: redferry-import recover --yes. "
             "To start afresh, run: redferry-export teardown --yes");
}

bool inspect_continuity(Db *db, Db *replication, const Config *config, const Slot *slot,
                        const ServerIdentity *server, const Origin *origin, Error *err)
{
    const cJSON *section = json_get(origin->state, FOLLOWER_SECTION);
    if (slot->other_database != NULL)
        return slot_check(slot, config, err);
    if (!cJSON_IsObject(section))
        return !slot->exists || slot->given || origin->position != NULL ||
               refuse_stranger(slot, err);

    Lsn position = lsn_parse(origin->position);
    const char *fault = NULL;
    if (!find_fault_of_server(replication, server, section, position, &fault, err))
        return false;
    if (fault == NULL)
        fault = fault_of_slot(config, slot, section, position);
    if (fault == NULL && !find_fault_of_publications(db, config, section, &fault, err))
        return false;
    if (fault == NULL)
        return true;
    error_set(err, ERROR_DECISION, "cannot go on from slot %s: %s", slot->name, fault);
    error_detail(err, "Changes after " LSN_FORMAT " may be missing.", LSN_PARTS(position));
    return error_hint(err, "To copy every table again, run: redferry-import recover --yes. With "
                           "source.on_slot_lost = \"resync\" that happens by itself.");
}

bool inspect_start(const Config *config, const Slot *slot, const char *start,
                   const ServerIdentity *server, Error *err)
{
    if (!slot_check(slot, config, err))
        return false;
    if (slot->given && slot->invalidated) {
        error_set(err, ERROR_DECISION, "the source has invalidated slot %s", slot->name);
        return error_hint(err, "Drop it and make it again, or remove source.slot.");
    }
    Lsn lsn = lsn_parse(start);
    if (lsn == 0 || (lsn >= slot->confirmed && lsn <= server->flushed))
        return true;
    return error_set(err, ERROR_USAGE,
                     "source.start is %s, but slot %s holds only " LSN_FORMAT " to " LSN_FORMAT,
                     start, slot->name, LSN_PARTS(slot->confirmed), LSN_PARTS(server->flushed));
}

GPtrArray *inspect_tables(Db *db, const Config *config, const Capture *capture,
                          const GPtrArray *plans, ProblemReport *report, void *context, Error *err)
{
    g_autoptr(GPtrArray) followed = poll_select_plans(db, capture, plans, err);
    if (followed == NULL || capture->plugin != PLUGIN_PGOUTPUT)
        return g_steal_pointer(&followed);
    g_autoptr(Publications) publications = publications_read(db, config, err);
    if (publications == NULL)
        return NULL;
    publications_check(publications, followed, report, context);
    return g_steal_pointer(&followed);
}

static bool inspect_slot(Db *db, const Config *config, const Slot *slot, const Origin *origin,
                         Error *err)
{
    g_autoptr(Db) replication = db_connect(&config->source.database, "source", DB_REPLICATION, err);
    ServerIdentity server;
    if (replication == NULL || !server_identify(replication, &server, err))
        return error_context(err, "replication connection");
    g_autofree char *system = server.system;
    if (origin == NULL)
        return true;
    if (!inspect_continuity(db, replication, config, slot, &server, origin, err))
        return err->kind == ERROR_DECISION &&
               (origin->recovers != NULL || config->source.on_slot_lost == SLOT_LOST_RESYNC);
    return cJSON_IsObject(json_get(origin->state, FOLLOWER_SECTION)) ||
           inspect_start(config, slot, config->source.start, &server, err);
}

bool inspect_capture(Source *source, Store *store, const GPtrArray *plans, ProblemReport *report,
                     void *context, Error *err)
{
    const Config *config = source->config;
    Db *db = postgres_db(source);
    g_auto(Slot) slot = {0};
    if (!slot_read(db, config, &slot, err) ||
        !server_check(db, config, &slot, report, context, err))
        return false;
    /* As in a run, the slot is read before the store. */
    Error problem;
    g_autoptr(Origin) origin = origin_read(config, store, &problem);
    if (!inspect_slot(db, config, &slot, origin, &problem))
        report(context, &problem);
    Capture capture = {
        .plugin = config->source.plugin, .exact_numbers = true, .server_version = db->version};
    /* A slot that is being read cannot be probed, so the probe makes a temporary one. */
    if (capture.plugin == PLUGIN_WAL2JSON &&
        !slot_probe_exact_numbers(db, &(Slot){0}, &capture.exact_numbers, &problem))
        report(context, &problem);
    g_autoptr(GPtrArray) followed =
        inspect_tables(db, config, &capture, plans, report, context, err);
    for (guint i = 0; followed != NULL && i < followed->len; i++) {
        g_autofree char *notice = eligibility_notice(followed->pdata[i]);
        if (notice != NULL)
            findings_note("%s", notice);
    }
    return followed != NULL;
}
