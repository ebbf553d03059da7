#include "importer/targets/target.h"

#include "common/base/log.h"
#include "common/db/quote.h"
#include "importer/targets/catalog.h"

#include <stdio.h>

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
    target->schemas = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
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
    g_hash_table_unref(target->schemas);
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
    return target_execute(target, sql, NULL, err);
}

bool target_exclude_others(Target *target, const char *name, Error *err)
{
    g_autofree char *literal = sql_literal(target->engine, name);
    return target->engine == ENGINE_REDSHIFT ||
           target_run(target, err,
                      "SELECT pg_advisory_xact_lock(hashtext('" OWN_SCHEMA "'), hashtext(%s))",
                      literal);
}

bool target_commit(Target *target, Error *err)
{
    GHashTableIter tables;
    Table *table = NULL;
    g_hash_table_iter_init(&tables, target->tables);
    while (g_hash_table_iter_next(&tables, NULL, (void **)&table))
        if (table->exists)
            table->redefined = false;
        else if (target->mode == TARGET_WRITE)
            g_hash_table_iter_remove(&tables);
    return target_run(target, err, "COMMIT");
}

bool target_rollback(Target *target)
{
    target_forget_tables(target);
    return target_abandon(target);
}

bool target_abandon(Target *target)
{
    PGTransactionStatusType status = PQtransactionStatus(target->db->conn);
    Error ignored;
    return status == PQTRANS_IDLE || ((status == PQTRANS_INTRANS || status == PQTRANS_INERROR) &&
                                      db_execute(target->db, "ROLLBACK", &ignored));
}

char *target_fold(const Target *target, const char *name)
{
    return target->folds_names ? g_ascii_strdown(name, -1) : g_strdup(name);
}

Table *target_table(Target *target, const char *schema, const char *name, Error *err)
{
    g_autoptr(Table) table = table_new(schema, name);
    Table *known = g_hash_table_lookup(target->tables, table->sql);
    if (known != NULL)
        return known;
    if (!catalog_describe(target->db, table, err))
        return NULL;
    g_hash_table_insert(target->tables, table->sql, table);
    return g_steal_pointer(&table);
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
