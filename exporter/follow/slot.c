#include "exporter/follow/slot.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/db/quote.h"

#include <inttypes.h>
#include <string.h>

#define BLOCKER_REPORT_PERIOD (5 * SECONDS)

const char *plugin_name(Plugin plugin)
{
    return plugin == PLUGIN_WAL2JSON ? "wal2json" : "pgoutput";
}

void slot_clear(Slot *slot)
{
    g_free(slot->name);
    g_free(slot->other_database);
    g_free(slot->plugin);
    *slot = (Slot){0};
}

bool slot_read(Db *db, const Config *config, Slot *slot, Error *err)
{
    slot_clear(slot);
    slot->given = config->source.slot != NULL;
    slot->name = slot->given ? g_strdup(config->source.slot)
                             : g_strconcat("redferry_", config->pipeline, NULL);
    g_autoptr(PGresult) result =
        db_query_with(db,
                      "SELECT nullif(coalesce(database, '(none)'), current_database()), plugin,"
                      " confirmed_flush_lsn, to_json(s)->>'wal_status' = 'lost'"
                      " OR to_json(s)->>'invalidation_reason' IS NOT NULL"
                      " FROM pg_replication_slots s WHERE slot_name = $1",
                      (const char *const *)&slot->name, 1, err);
    slot->exists = result != NULL && PQntuples(result) > 0;
    if (slot->exists) {
        slot->other_database = g_strdup(db_text(result, 0, 0));
        slot->plugin = g_strdup(db_text(result, 0, 1));
        slot->confirmed = lsn_parse(db_text(result, 0, 2));
        slot->invalidated = db_bool(result, 0, 3);
    }
    return result != NULL;
}

bool slot_check(const Slot *slot, const Config *config, Error *err)
{
    const char *plugin = plugin_name(config->source.plugin);
    if (slot->other_database != NULL) {
        error_set(err, ERROR_USAGE, "slot %s belongs to database %s on the same server", slot->name,
                  slot->other_database);
        return error_hint(err, "Give this pipeline another name, or another source.slot.");
    }
    if (slot->given && !slot->exists) {
        error_set(err, ERROR_USAGE, "source.slot names %s, and there is no such slot", slot->name);
        return error_hint(err,
                          "Remove source.slot, so that redferry makes its own, or make it with "
                          "pg_create_logical_replication_slot('%s', '%s').",
                          slot->name, plugin);
    }
    if (slot->given && strcmp(slot->plugin, plugin) != 0) {
        error_set(err, ERROR_USAGE, "slot %s uses the plugin %s, not %s", slot->name, slot->plugin,
                  plugin);
        return error_hint(err, "Set source.plugin, or remove source.slot.");
    }
    return true;
}

bool server_is_older_than(int version, const int *releases)
{
    for (const int *release = releases; *release != 0; release++)
        if (version / 10000 == *release / 10000)
            return version < *release;
    return version < releases[0];
}

static const char server_sql[] =
    "SELECT current_setting('wal_level') = 'logical', NOT pg_is_in_recovery(),"
    " rolsuper OR rolreplication OR EXISTS (SELECT FROM pg_roles r"
    "  WHERE r.rolname = 'rds_replication' AND pg_has_role(r.oid, 'MEMBER')),"
    " (SELECT count(*) FROM pg_replication_slots) < current_setting('max_replication_slots')::int,"
    " current_setting('server_encoding'), quote_ident(rolname),"
    " EXISTS (SELECT FROM pg_roles WHERE rolname = 'rds_superuser')"
    " FROM pg_roles WHERE rolname = session_user";
enum { IS_LOGICAL, IS_PRIMARY, MAY_REPLICATE, HAS_FREE_SLOT, ENCODING, ROLE, IS_RDS };

bool server_check(Db *db, const Config *config, const Slot *slot, ProblemReport *report,
                  void *context, Error *err)
{
    g_autoptr(PGresult) facts = db_query(db, server_sql, err);
    if (facts == NULL)
        return false;
    bool is_rds = db_bool(facts, 0, IS_RDS);
    const char *role = db_text(facts, 0, ROLE), *encoding = db_text(facts, 0, ENCODING);
    if (server_is_older_than(db->version, (const int[]){120010, 130006, 140002, 0}))
        log_warning("PostgreSQL %s has faults in logical decoding, some of which crash it; update "
                    "it to a current minor release",
                    PQparameterStatus(db->conn, "server_version"));
    Error problem;
    if (!db_bool(facts, 0, IS_LOGICAL)) {
        error_set(&problem, ERROR_USAGE, "mode \"cdc\" needs wal_level = logical on the source");
        error_hint(&problem, "%s Or give the tables another mode.",
                   is_rds ? "Set rds.logical_replication = 1 in its parameter group, and reboot it."
                          : "Run ALTER SYSTEM SET wal_level = logical; and restart the server.");
        report(context, &problem);
    }
    if (!db_bool(facts, 0, IS_PRIMARY)) {
        error_set(&problem, ERROR_TRANSIENT,
                  "mode \"cdc\" needs a primary, and the source is a standby");
        error_hint(&problem, "Point source.url at the primary.");
        report(context, &problem);
    }
    if (!db_bool(facts, 0, MAY_REPLICATE)) {
        error_set(&problem, ERROR_USAGE, "role %s may not replicate", role);
        error_hint(&problem,
                   is_rds ? "Run: GRANT rds_replication TO %s;" : "Run: ALTER ROLE %s REPLICATION;",
                   role);
        report(context, &problem);
    }
    if (!slot->exists && !slot->given && !db_bool(facts, 0, HAS_FREE_SLOT)) {
        error_set(&problem, ERROR_USAGE, "the source has no free replication slot");
        error_hint(&problem, "Drop an unused one, or raise max_replication_slots and restart it.");
        report(context, &problem);
    }
    if (config->source.plugin == PLUGIN_WAL2JSON && strcmp(encoding, "UTF8") != 0) {
        error_set(&problem, ERROR_USAGE, "wal2json cannot convert the database's %s to UTF-8",
                  encoding);
        error_hint(&problem, "Use source.plugin = \"pgoutput\", which can.");
        report(context, &problem);
    }
    return true;
}

static bool explain_plugin_failure(Error *err)
{
    if (!error_has_code(err, "58P01") && !error_has_code(err, "42501"))
        return false;
    err->kind = ERROR_USAGE;
    return error_hint(err, "Install the plugin on the source, and list it in "
                           "output_plugin_libraries if the server has that setting; or use "
                           "source.plugin = \"pgoutput\", which is built in.");
}

bool slot_probe_exact_numbers(Db *db, const Slot *slot, bool *exact, Error *err)
{
    bool usable = slot->exists && !slot->invalidated && g_strcmp0(slot->plugin, "wal2json") == 0;
    g_autofree char *scratch = g_strdup_printf("'redferry_probe_%d'", PQbackendPID(db->conn));
    g_autofree char *name = usable ? sql_literal(ENGINE_POSTGRES, slot->name) : g_strdup(scratch);
    g_autofree char *create =
        g_strdup_printf("SELECT pg_create_logical_replication_slot(%s, 'wal2json', true)", scratch);
    if (!usable && !db_execute(db, create, err))
        return explain_plugin_failure(err);
    g_autofree char *probe = g_strdup_printf(
        "SELECT FROM pg_logical_slot_peek_binary_changes(%s, '0/1', 1,"
        " 'numeric-data-types-as-string', '1'); SELECT pg_drop_replication_slot(slot_name)"
        " FROM pg_replication_slots WHERE slot_name = %s",
        name, scratch);
    /* An error drops a temporary slot too. */
    *exact = db_execute(db, probe, err);
    return *exact || error_has_code(err, "22023");
}

bool slot_try_lead(Db *db, const char *name, bool *leads, Error *err)
{
    g_autofree char *slot = sql_literal(ENGINE_POSTGRES, name);
    g_autofree char *sql =
        g_strdup_printf("SELECT pg_try_advisory_lock(hashtext('redferry'), hashtext(%s))", slot);
    g_autoptr(PGresult) result = db_query(db, sql, err);
    *leads = result != NULL && db_bool(result, 0, 0);
    return result != NULL;
}

static bool report_blockers(Db *replication, Db *control, Error *err)
{
    g_autofree char *sql = g_strdup_printf("SELECT array_to_string(pg_blocking_pids(%d), ', ')",
                                           PQbackendPID(replication->conn));
    g_autoptr(PGresult) result = db_query(control, sql, err);
    if (result != NULL && *db_text(result, 0, 0) != '\0')
        log_warning("making the slot waits for an open transaction on the source, in process %s",
                    db_text(result, 0, 0));
    return result != NULL;
}

bool slot_create(Db *replication, Db *control, const Config *config, Slot *slot, char **snapshot,
                 Error *err)
{
    g_autofree char *name = sql_name(slot->name);
    g_autofree char *sql = g_strdup_printf(
        "CREATE_REPLICATION_SLOT %s LOGICAL %s %s", name, plugin_name(config->source.plugin),
        replication->version >= 170000 ? "(SNAPSHOT 'export', FAILOVER)" : "EXPORT_SNAPSHOT");
    if (!db_send(replication, sql, err))
        return false;
    while (PQisBusy(replication->conn))
        if (!db_wait(replication, BLOCKER_REPORT_PERIOD, err) ||
            (PQisBusy(replication->conn) && !report_blockers(replication, control, err)))
            return false;
    g_autoptr(PGresult) result = db_finish(replication, err);
    if (result == NULL) {
        error_context(err, "could not make slot %s", slot->name);
        return explain_plugin_failure(err);
    }
    slot->exists = true;
    slot->confirmed = lsn_parse(db_text(result, 0, 1));
    *snapshot = g_strdup(db_text(result, 0, 2));
    log_info("made slot %s at " LSN_FORMAT, slot->name, LSN_PARTS(slot->confirmed));
    return true;
}

bool slot_drop(Db *db, Slot *slot, Error *err)
{
    g_autoptr(PGresult) result = db_query_with(db, "SELECT pg_drop_replication_slot($1)",
                                               (const char *const *)&slot->name, 1, err);
    slot->exists = result == NULL;
    return result != NULL || error_context(err, "could not drop slot %s", slot->name);
}

bool server_identify(Db *replication, ServerIdentity *identity, Error *err)
{
    g_autoptr(PGresult) result = db_query(replication, "IDENTIFY_SYSTEM", err);
    if (result != NULL)
        *identity = (ServerIdentity){g_strdup(db_text(result, 0, 0)), db_int(result, 0, 1),
                                     lsn_parse(db_text(result, 0, 2))};
    return result != NULL;
}

bool server_timeline_end(Db *replication, const ServerIdentity *identity, int64_t timeline,
                         Lsn *end, Error *err)
{
    *end = 0;
    if (identity->timeline <= timeline)
        return true;
    g_autofree char *sql = g_strdup_printf("TIMELINE_HISTORY %" PRId64, identity->timeline);
    g_autoptr(PGresult) result = db_query(replication, sql, err);
    if (result == NULL)
        return false;
    g_auto(GStrv) lines = g_strsplit(db_text(result, 0, 1), "\n", 0);
    for (char **line = lines; *line != NULL; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, "\t", 3);
        if (g_strv_length(fields) > 1 && g_ascii_strtoll(fields[0], NULL, 10) == timeline)
            *end = lsn_parse(fields[1]);
    }
    return true;
}
