/* What the modes other than "cdc" ask of PostgreSQL, beyond rows. */
#include "exporter/sources/postgres/postgres.h"

#include "common/db/quote.h"

#include <inttypes.h>

void postgres_append_name(Source *source G_GNUC_UNUSED, GString *sql, const SourceColumn *column)
{
    g_autofree char *name = sql_name(column->column.name);
    /* As staged, whatever the currency's scale. */
    if (column->is_money)
        g_string_append_printf(sql, "(%s::numeric * 1e%d)", name, 2 - column->money_scale);
    else
        g_string_append(sql, name);
}

void postgres_append_value(Source *source G_GNUC_UNUSED, GString *sql,
                           const SourceColumn *column G_GNUC_UNUSED, const char *value)
{
    sql_append_literal(sql, ENGINE_POSTGRES, value);
}

/*
 * Every transaction locks its virtual id from its start, before it has written anything, and any
 * role may see those locks. Preparing gives that lock up, so prepared transactions are read second.
 */
bool postgres_open_transactions(Source *source, char ***names, Error *err)
{
    Db *db = postgres_db(source);
    g_autoptr(PGresult) open = db_query(
        db,
        "SELECT l.virtualxid FROM pg_catalog.pg_locks l JOIN pg_catalog.pg_stat_activity a USING "
        "(pid) WHERE l.locktype = 'virtualxid' AND l.granted AND l.mode = 'ExclusiveLock'"
        " AND a.datname = current_database() AND a.usesysid IS NOT NULL"
        " AND pid <> pg_backend_pid() AND a.application_name NOT LIKE 'redferry copy %'",
        err);
    g_autoptr(PGresult) others =
        open == NULL ? NULL
                     : db_query(db,
                                "SELECT pg_is_in_recovery(), EXISTS (SELECT FROM "
                                "pg_catalog.pg_prepared_xacts WHERE database = current_database())",
                                err);
    if (others == NULL)
        return false;
    /* A standby does not know of its primary's transactions. */
    if (db_bool(others, 0, 0))
        return true;
    int count = PQntuples(open);
    *names = g_new0(char *, (size_t)count + 2);
    for (int i = 0; i < count; i++)
        (*names)[i] = g_strdup(db_text(open, i, 0));
    if (db_bool(others, 0, 1))
        (*names)[count] = g_strdup(RENAMED_TRANSACTION);
    return true;
}

static bool shows_row_versions(const SourceTable *table)
{
    for (guint i = 0; i < table->heaps->len; i++) {
        const Heap *heap = &g_array_index(table->heaps, Heap, i);
        if (!heap->readable || heap->kind != 'r')
            return false;
    }
    return !table->is_view;
}

/* A joined connection is between snapshots here, and a later one's oldest writer would not do. */
bool postgres_mark(Source *source, const SourceTable *table, int64_t *mark, Error *err)
{
    if (!shows_row_versions(table))
        return true;
    Selection nothing = {.table = table, .condition = "false"};
    g_autoptr(PGresult) result = postgres_aggregate(
        source, &nothing, "txid_snapshot_xmin(txid_current_snapshot()), count(*)", err);
    if (result != NULL)
        *mark = db_int(result, 0, 0);
    return result != NULL;
}

/* Rows have 32-bit ids, whose ages can be compared only over some two billion transactions. */
void postgres_append_written_since(GString *sql, const SourceTable *table, int64_t mark)
{
    if (!shows_row_versions(table)) {
        g_string_append(sql, "true");
        return;
    }
    g_string_append_printf(sql,
                           "age(xmin) <= age('%" PRIu32 "'::xid) OR (SELECT txid_snapshot_xmax("
                           "txid_current_snapshot()) - %" PRId64 " > 1000000000)",
                           (uint32_t)mark, mark);
}

/* These change values without writing a row. */
static void append_catalog_versions(GString *text, const SourceTable *table)
{
    for (guint i = 0; i < table->heaps->len; i++) {
        const Heap *heap = &g_array_index(table->heaps, Heap, i);
        g_string_append_printf(text, " %u %" PRId64, heap->filenode, heap->columns_version);
    }
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].type_parts != NULL)
            g_string_append_printf(text, " %s", table->columns[i].type_parts);
}

/*
 * A table's row is known by its place and the transaction that wrote it, so no value need be read.
 * A restored server hands out transaction ids again, hence its start time.
 */
bool postgres_fingerprint(Source *source, const Selection *selection, char **text, Error *err)
{
    const SourceTable *table = selection->table;
    g_autoptr(GString) list = g_string_new("count(*) || ' ' || coalesce(sum(");
    if (shows_row_versions(table)) {
        g_string_append(list, "hashtidextended(ctid, xmin::text::int8 # (tableoid::int8 << 32))), "
                              "0) || ' ' || pg_postmaster_start_time()");
    } else {
        g_string_append(list, "hashtextextended(ROW(");
        for (size_t i = 0; i < selection->column_count; i++) {
            g_string_append(list, i > 0 ? ", " : "");
            sql_append_name(list, table->columns[selection->columns[i]].column.name);
        }
        g_string_append(list, ")::text COLLATE \"C\", 0)), 0)");
    }
    g_autoptr(PGresult) result = postgres_aggregate(source, selection, list->str, err);
    if (result == NULL)
        return false;
    GString *whole = g_string_new(db_text(result, 0, 0));
    append_catalog_versions(whole, table);
    *text = g_string_free(whole, false);
    return true;
}
