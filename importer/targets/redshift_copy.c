#include "importer/targets/redshift_copy.h"

#include "common/db/quote.h"
#include "common/db/redshift_auth.h"

#include <inttypes.h>

#define FILE_NAME_WIDTH 256

void copy_append_head(GString *sql, const Table *table, TableColumn *const *columns, size_t count)
{
    g_string_append_printf(sql, "COPY %s (", table->sql);
    for (size_t i = 0; i < count; i++) {
        g_string_append(sql, i > 0 ? ", " : "");
        sql_append_name(sql, columns[i]->name);
    }
    g_string_append_c(sql, ')');
}

bool copy_check_count(int64_t loaded, int64_t expected, Error *err)
{
    if (loaded == expected)
        return true;
    error_set(err, ERROR_DECISION, "the target loaded %" PRId64 " rows where %" PRId64 " were sent",
              loaded, expected);
    return error_hint(err, "Look for a trigger that drops rows. If there is none, run "
                           "`redferry-import recover --yes`.");
}

/* Leaves the error as it is if Redshift has nothing to add. */
static void explain_failure(Target *target, const char *url, Error *err)
{
    Error ignored;
    if (!target_abandon(target))
        return;
    g_autofree char *folder =
        g_strndup(url, MIN((size_t)(strrchr(url, '/') - url) + 1, FILE_NAME_WIDTH));
    g_autofree char *literal = sql_literal(ENGINE_REDSHIFT, folder);
    g_autofree char *sql = g_strdup_printf(
        "SELECT TRIM(file_name), line_number, TRIM(column_name), TRIM(error_message), error_code"
        " FROM sys_load_error_detail WHERE LEFT(file_name, %ld) = %s"
        " ORDER BY start_time DESC LIMIT 1",
        g_utf8_strlen(folder, -1), literal);
    g_autoptr(PGresult) found = db_query(target->db, sql, &ignored);
    if (found == NULL || PQntuples(found) == 0)
        return;
    error_set(err, ERROR_DECISION, "Redshift cannot load column \"%s\" at line %s of %s: %s (%s)",
              PQgetvalue(found, 0, 2), PQgetvalue(found, 0, 1), PQgetvalue(found, 0, 0),
              PQgetvalue(found, 0, 3), PQgetvalue(found, 0, 4));
    error_hint(err, "Change the column on the target so that it takes the value, or mend the row "
                    "on the source and run `redferry-import recover --yes`.");
}

bool redshift_copy(Target *target, const RedshiftCopy *copy, Error *err)
{
    g_autofree char *url = store_url(target->store, copy->key);
    g_autoptr(GString) sql = g_string_new(NULL);
    copy_append_head(sql, copy->table, copy->columns, copy->count);
    g_string_append(sql, " FROM ");
    sql_append_literal(sql, ENGINE_REDSHIFT, url);
    if (!redshift_append_auth(sql, &target->config->target.database, "target", target->store, err))
        return false;
    /* Naming STATUPDATE needs ownership, and a user's table is the better for its statistics. */
    bool own = copy->table->schema == NULL || strcmp(copy->table->schema, OWN_SCHEMA) == 0;
    g_string_append_printf(
        sql,
        "%s FORMAT AS CSV NULL AS '%s' ZSTD DATEFORMAT 'auto' TIMEFORMAT 'auto' COMPUPDATE OFF%s",
        copy->is_manifest ? " MANIFEST" : "", copy->null_marker, own ? " STATUPDATE OFF" : "");
    if (!target_execute(target, sql->str, NULL, err)) {
        if (err->kind == ERROR_FAILED && strstr(err->message, "_load_error") != NULL)
            explain_failure(target, url, err);
        return false;
    }
    if (target->mode != TARGET_WRITE)
        return true;
    g_autoptr(PGresult) count = db_query(target->db, "SELECT pg_last_copy_count()", err);
    return count != NULL && copy_check_count(db_int(count, 0, 0), copy->rows, err);
}
