#include "importer/targets/target.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/stop.h"
#include "common/db/quote.h"
#include "importer/targets/catalog.h"

#include <stdio.h>

#define LOCK_CLASS "hashtext('" OWN_SCHEMA "')"
#define SILENCE_BORNE (20 * SECONDS)

static bool set_up_postgres(Target *target, Error *err)
{
    /* The timeout frees the ledger from an importer that is paused. The page cost leads a small
     * merge through the key, whatever the server assumes of its disks. */
    g_autoptr(PGresult) result = db_query(
        target->db,
        "SET idle_in_transaction_session_timeout = '60s'; SET random_page_cost = 1.1;"
        "SET work_mem = '64MB'; SET maintenance_work_mem = '256MB'; SET temp_buffers = '64MB';"
        "SELECT coalesce(current_schema(), 'public')",
        err);
    if (result == NULL)
        return false;
    target->default_schema = g_strdup(PQgetvalue(result, 0, 0));
    /* Managed services grant this in ways that only trying reveals. */
    target->may_skip_links = db_execute(
        target->db, "SET session_replication_role = replica; RESET session_replication_role", err);
    return target->may_skip_links || err->kind == ERROR_FAILED;
}

static bool set_up_redshift(Target *target, Error *err)
{
    g_autoptr(PGresult) result = db_query(target->db, "SHOW enable_case_sensitive_identifier", err);
    if (result == NULL)
        return false;
    const char *keeps_case = PQgetvalue(result, 0, 0);
    target->folds_names = strcmp(keeps_case, "on") != 0 && strcmp(keeps_case, "true") != 0;
    target->default_schema = g_strdup("public");
    return true;
}

Target *target_connect(const Config *config, Store *store, TargetMode mode, Error *err)
{
    g_autoptr(Target) target = g_new0(Target, 1);
    target->config = config;
    target->store = store;
    target->mode = mode;
    target->tables =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)table_free);
    target->expected =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)table_free);
    target->schemas = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    target->answers =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)PQclear);
    target->db = db_connect(&config->target.database, "target", DB_ORDINARY, err);
    if (target->db == NULL)
        return NULL;
    target->engine = target->db->engine;
    bool ready = target->engine == ENGINE_REDSHIFT ? set_up_redshift(target, err)
                                                   : set_up_postgres(target, err);
    return ready ? g_steal_pointer(&target) : NULL;
}

void target_free(Target *target)
{
    if (target == NULL)
        return;
    db_free(target->db);
    g_hash_table_unref(target->tables);
    g_hash_table_unref(target->expected);
    g_hash_table_unref(target->schemas);
    g_hash_table_unref(target->answers);
    g_free(target->default_schema);
    g_free(target);
}

bool target_execute(Target *target, const char *sql, int64_t *rows, Error *err)
{
    if (target->mode == TARGET_PRINT) {
        g_autofree char *masked = log_redact(sql);
        printf("%s;\n", masked);
    }
    if (target->mode != TARGET_WRITE)
        return true;
    g_autoptr(PGresult) result = db_query(target->db, sql, err);
    if (result != NULL && rows != NULL)
        *rows = g_ascii_strtoll(PQcmdTuples(result), NULL, 10);
    return result != NULL;
}

bool target_run(Target *target, Error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *sql = g_strdup_vprintf(format, args);
    va_end(args);
    return target->defers ? db_defer(target->db, sql, err) : target_execute(target, sql, NULL, err);
}

bool target_ask_ahead(Target *target, const char *sql, Error *err)
{
    PGresult *answer = db_query(target->db, sql, err);
    if (answer == NULL && err->kind != ERROR_FAILED)
        return false;
    if (answer == NULL)
        log_warning("going on without an answer to \"%s\": %s", sql, err->message);
    g_hash_table_insert(target->answers, g_strdup(sql), answer);
    return true;
}

/* The server's own timeout does not cover a client that falls silent during a COPY. */
static bool watch_holder(Target *target, const char *name, char **seen, int64_t *since, Error *err)
{
    g_autoptr(PGresult) holder = db_query_with(
        target->db,
        "SELECT a.pid, concat(a.pid, a.query_start) FROM pg_stat_clear_snapshot(), pg_locks l,"
        " pg_stat_get_activity(l.pid) a WHERE locktype = 'advisory' AND granted AND objsubid = 2"
        " AND classid = " LOCK_CLASS "::oid AND objid = hashtext($1)::oid AND database = a.datid"
        " AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        " AND a.wait_event_type = 'Client'",
        &name, 1, err);
    if (holder == NULL)
        return false;
    const char *now = PQntuples(holder) == 0 ? NULL : PQgetvalue(holder, 0, 1);
    if (now == NULL || g_strcmp0(now, *seen) != 0)
        *since = g_get_monotonic_time();
    g_free(*seen);
    *seen = g_strdup(now);
    if (g_get_monotonic_time() - *since < SILENCE_BORNE)
        return true;
    log_warning("ending the connection of another importer, which has fallen silent");
    return target_run(target, err, "SELECT pg_terminate_backend(%d)", (int)db_int(holder, 0, 0));
}

bool target_exclude_others(Target *target, const char *name, Error *err)
{
    g_autofree char *seen = NULL;
    int64_t since = 0;
    g_autofree char *literal = sql_literal(ENGINE_POSTGRES, name);
    g_autofree char *sql =
        g_strdup_printf("SELECT pg_try_advisory_xact_lock(" LOCK_CLASS ", hashtext(%s))", literal);
    while (target->engine == ENGINE_POSTGRES && target->mode == TARGET_WRITE) {
        g_autoptr(PGresult) taken = db_query(target->db, sql, err);
        if (taken == NULL || db_bool(taken, 0, 0))
            return taken != NULL;
        if (!watch_holder(target, name, &seen, &since, err) || !stop_sleep(100 * MILLISECONDS, err))
            return false;
    }
    return true;
}

bool target_commit(Target *target, Error *err)
{
    g_hash_table_remove_all(target->answers);
    GHashTableIter tables;
    Table *table = NULL;
    g_hash_table_iter_init(&tables, target->tables);
    while (g_hash_table_iter_next(&tables, NULL, (void **)&table))
        if (target->mode == TARGET_WRITE && (table->redefined || !table->exists))
            g_hash_table_iter_remove(&tables);
    return target_execute(target, "COMMIT", NULL, err);
}

bool target_rollback(Target *target)
{
    target_forget_tables(target);
    return target_abandon(target);
}

bool target_abandon(Target *target)
{
    g_string_truncate(target->db->deferred, 0);
    PGTransactionStatusType status = PQtransactionStatus(target->db->conn);
    Error ignored;
    return status == PQTRANS_IDLE || ((status == PQTRANS_INTRANS || status == PQTRANS_INERROR) &&
                                      db_execute(target->db, "ROLLBACK", &ignored));
}

char *target_fold(const Target *target, const char *name)
{
    return target->folds_names ? g_ascii_strdown(name, -1) : g_strdup(name);
}

void target_expect(Target *target, const char *schema, const char *name)
{
    Table *table = table_new(schema, name);
    if (g_hash_table_contains(target->tables, table->sql))
        table_free(table);
    else
        g_hash_table_replace(target->expected, table->sql, table);
}

static gboolean adopt_table(void *sql, void *table, void *tables)
{
    g_hash_table_insert(tables, sql, table);
    return true;
}

Table *target_table(Target *target, const char *schema, const char *name, Error *err)
{
    g_autofree char *sql = sql_table(schema, name);
    if (!g_hash_table_contains(target->tables, sql)) {
        target_expect(target, schema, name);
        if (catalog_describe(target->db, target->expected, err))
            g_hash_table_foreach_steal(target->expected, adopt_table, target->tables);
    }
    return g_hash_table_lookup(target->tables, sql);
}

void target_forget_tables(Target *target)
{
    g_hash_table_remove_all(target->tables);
    g_hash_table_remove_all(target->schemas);
}

bool target_has_schema(Target *target, const char *schema, bool *exists, Error *err)
{
    g_autoptr(PGresult) found =
        db_query_with(target->db, "SELECT 1 FROM pg_namespace WHERE nspname = $1", &schema, 1, err);
    *exists = found != NULL && PQntuples(found) > 0;
    return found != NULL;
}

/* IF NOT EXISTS would need the right to create a schema even where there is one. */
bool target_need_schema(Target *target, const char *schema, Error *err)
{
    if (g_hash_table_contains(target->schemas, schema))
        return true;
    bool exists = false;
    g_autofree char *name = sql_name(schema);
    if (!target_has_schema(target, schema, &exists, err) ||
        (!exists && !target_run(target, err, "CREATE SCHEMA %s", name)))
        return false;
    g_hash_table_add(target->schemas, g_strdup(schema));
    return true;
}

bool target_has_rows(Target *target, const Table *table, bool *has_rows, Error *err)
{
    g_autofree char *sql = g_strdup_printf("SELECT 1 FROM %s LIMIT 1", table->sql);
    g_autoptr(PGresult) result = db_query(target->db, sql, err);
    *has_rows = result != NULL && PQntuples(result) > 0;
    return result != NULL;
}
