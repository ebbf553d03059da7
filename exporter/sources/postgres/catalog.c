/* Describes the selected tables in three queries, however many there are. */
#include "exporter/sources/postgres/postgres.h"

#include "common/base/json.h"
#include "common/db/quote.h"
#include "exporter/sources/postgres/labels.h"

#include <string.h>

#define INDEX_COLUMNS                                                                              \
    "(SELECT json_agg(a.attname ORDER BY k.place) FROM unnest(i.indkey::int2[])"                   \
    " WITH ORDINALITY AS k(number, place) JOIN pg_attribute a ON a.attrelid = i.indrelid"          \
    " AND a.attnum = k.number WHERE k.place <= i.indnkeyatts)"

static const char relations_sql[] =
    "SELECT c.oid, n.nspname, c.relname, c.relkind, c.relispartition, c.relnatts, "
    "c.reltuples::int8,"
    " pg_has_role(c.relowner, 'USAGE'), has_schema_privilege(n.oid, 'USAGE'),"
    " c.relrowsecurity AND row_security_active(c.oid), quote_ident(current_user)"
    " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
    " WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't'"
    " AND n.nspname NOT IN ('pg_catalog', 'information_schema') ORDER BY n.nspname, c.relname";
enum {
    R_ID,
    R_SCHEMA,
    R_NAME,
    R_KIND,
    R_IS_PARTITION,
    R_COLUMNS,
    R_ROWS,
    R_OWNED,
    R_USAGE,
    R_ROW_SECURITY,
    R_ROLE
};

#define TREE                                                                                       \
    "WITH RECURSIVE tree(top, id, attachment) AS (SELECT id, id, 0::int8"                          \
    " FROM unnest($1::oid[]) AS id UNION ALL SELECT top, inhrelid,"                                \
    " attachment + h.xmin::text::int8 FROM tree JOIN pg_inherits h ON inhparent = id"              \
    " JOIN pg_class p ON p.oid = id AND p.relkind = 'p') "

/* ATTACH updates every column's row, which then differs in age from the system columns'. */
static const char heaps_sql[] = TREE
    "SELECT top, c.oid, n.nspname, c.relname, c.relkind, c.relpersistence, c.relreplident,"
    " c.relfilenode, c.reltoastrelid, attachment, c.reltuples::int8,"
    " (SELECT xmin FROM pg_type WHERE oid = c.reltype)::text::int8 + n.xmin::text::int8,"
    " (SELECT sum(xmin::text::int8) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0),"
    " (c.oid = top OR has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')"
    "  AND NOT row_security_active(c.oid)),"
    " c.oid <> top AND EXISTS (SELECT FROM pg_attribute a JOIN pg_attribute s ON s.attrelid = c.oid"
    "  AND s.attnum = -1 WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped"
    "  AND a.xmin = s.xmin AND a.cmin = s.cmin),"
    " (SELECT " INDEX_COLUMNS " FROM pg_index i WHERE indrelid = c.oid AND indimmediate"
    "  AND indisvalid AND CASE c.relreplident WHEN 'd' THEN indisprimary"
    "  WHEN 'i' THEN indisreplident END LIMIT 1),"
    " (SELECT " INDEX_COLUMNS " FROM pg_index i WHERE indrelid = c.oid AND indisprimary),"
    " EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND NOT indimmediate),"
    " (SELECT oid FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p')"
    " FROM tree JOIN pg_class c ON c.oid = id JOIN pg_namespace n ON n.oid = c.relnamespace"
    " WHERE c.relkind <> 'v' ORDER BY top, c.oid";
enum {
    H_TOP,
    H_ID,
    H_SCHEMA,
    H_NAME,
    H_KIND,
    H_PERSISTENCE,
    H_IDENTITY,
    H_FILENODE,
    H_TOAST,
    H_ATTACHMENT,
    H_ROWS,
    H_NAME_VERSION,
    H_COLUMNS_VERSION,
    H_READABLE,
    H_BORN_ATTACHED,
    H_IDENTITY_COLUMNS,
    H_KEY,
    H_KEY_DEFERRABLE,
    H_KEY_VERSION
};

/* The built-in type under any domains, or NULL. */
#define BASE_TYPE                                                                                  \
    "CASE WHEN t.typtype = 'd' THEN (WITH RECURSIVE up(id, modifier) AS (SELECT t.typbasetype,"    \
    " t.typtypmod UNION ALL SELECT b.typbasetype, b.typtypmod FROM up JOIN pg_type b"              \
    " ON b.oid = up.id AND b.typtype = 'd') SELECT format_type(id, modifier) FROM up"              \
    " JOIN pg_type b ON b.oid = up.id AND b.typtype <> 'd' AND b.typnamespace = 11)"               \
    " WHEN t.typnamespace = 11 THEN format_type(a.atttypid, a.atttypmod) END"

/* Renaming a label or altering a composite changes values' text without touching a row. */
#define TYPE_PARTS                                                                                 \
    "CASE WHEN t.typnamespace <> 11 THEN (WITH RECURSIVE part(id) AS (SELECT a.atttypid UNION"     \
    " SELECT inside FROM part JOIN pg_type p ON p.oid = part.id, LATERAL (SELECT p.typelem"        \
    " UNION ALL SELECT p.typbasetype UNION ALL SELECT rngsubtype FROM pg_range"                    \
    " WHERE rngtypid = p.oid UNION ALL SELECT atttypid FROM pg_attribute"                          \
    " WHERE attrelid = p.typrelid AND attnum > 0) AS n(inside) WHERE inside <> 0)"                 \
    " SELECT string_agg(to_hex(hashtext(word)), ' ' ORDER BY word) FROM (SELECT e.oid || ':' ||"   \
    " e.xmin || ':' ||"                                                                            \
    " enumlabel FROM part JOIN pg_enum e ON enumtypid = id UNION ALL SELECT string_agg(attnum ||"  \
    " ':' || atttypid, ' ' ORDER BY attnum) FROM part JOIN pg_type p ON p.oid = id"                \
    " JOIN pg_attribute ON attrelid = p.typrelid AND attnum > 0 GROUP BY id) AS w(word)) END"

#define COLUMN_BASICS                                                                              \
    "a.attname, a.atttypid, a.atttypmod, format_type(a.atttypid, a.atttypmod), " BASE_TYPE
enum {
    C_NAME,
    C_TYPE_ID,
    C_MODIFIER,
    C_DECLARED,
    C_BASE,
    C_TOP,
    C_NUMBER,
    C_GENERATED,
    C_READABLE,
    C_PARTS,
    C_MISSING,
    C_MISSING_DIFFERS,
    C_LABELS
};

static const char columns_sql[] = TREE
    ", missing AS (SELECT top, attname, min(array_to_string(attmissingval, '')) AS value,"
    " count(*) AS heaps, count(DISTINCT array_to_string(attmissingval, '')) AS kinds"
    " FROM tree JOIN pg_attribute ON attrelid = id AND atthasmissing GROUP BY top, attname),"
    " leaves AS (SELECT top, count(*) AS heaps FROM tree JOIN pg_class c ON c.oid = id"
    " AND c.relkind <> 'p' GROUP BY top)"
    " SELECT " COLUMN_BASICS ", a.attrelid, a.attnum, a.attgenerated,"
    " has_column_privilege(a.attrelid, a.attnum, 'SELECT') IS NOT FALSE, " TYPE_PARTS ", m.value,"
    " m.kinds > 1 OR m.heaps <> l.heaps, CASE WHEN t.typnamespace <> 11 THEN"
    " (SELECT json_agg(enumlabel) FROM pg_enum WHERE enumtypid IN (t.oid, t.typelem, "
    "t.typbasetype))"
    " END FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid"
    " LEFT JOIN missing m ON m.top = a.attrelid AND m.attname = a.attname"
    " LEFT JOIN leaves l ON l.top = a.attrelid"
    " WHERE a.attrelid = ANY ($1::oid[]) AND a.attnum > 0 AND NOT a.attisdropped"
    " ORDER BY a.attrelid, a.attnum";

static uint32_t id_at(const PGresult *result, int row, int column)
{
    return (uint32_t)db_int(result, row, column);
}

static char **names_at(const PGresult *result, int row, int column)
{
    g_autofree char *text = g_strdup_printf("{\"names\":%s}", PQgetvalue(result, row, column));
    Error ignored;
    g_autoptr(cJSON) json =
        PQgetisnull(result, row, column) ? NULL : json_parse(text, strlen(text), &ignored);
    return json_strings(json, "names");
}

static void check_access(SourceTable *table, const PGresult *list, int row)
{
    const char *role = db_text(list, row, R_ROLE);
    g_autofree char *schema = sql_name(table->schema);
    if (!db_bool(list, row, R_USAGE)) {
        error_set(source_table_refuse(table), ERROR_USAGE, "role %s may not use its schema", role);
        error_hint(table->problem, "Run: GRANT USAGE ON SCHEMA %s TO %s;", schema, role);
    } else if (db_bool(list, row, R_ROW_SECURITY)) {
        error_set(source_table_refuse(table), ERROR_USAGE,
                  "row security would hide rows from role %s", role);
        error_hint(table->problem, "Run: ALTER ROLE %s BYPASSRLS;", role);
    }
}

/* A pattern takes only tables: not views, nor the partitions that their root already holds. */
static SourceTable *select_relation(Source *source, const PGresult *list, int row)
{
    const char *schema = db_text(list, row, R_SCHEMA), *name = db_text(list, row, R_NAME);
    char kind = *db_text(list, row, R_KIND);
    bool is_view = kind != 'r' && kind != 'p';
    TableRule rule;
    if (!source_selects(source, id_at(list, row, R_ID), schema, name, &rule) || rule.query != NULL)
        return NULL;
    if ((is_view || db_bool(list, row, R_IS_PARTITION) || strcmp(schema, "redferry") == 0) &&
        !source_names_exactly(source, schema, name))
        return NULL;
    SourceTable *table =
        source_table_new(schema, name, &rule, (size_t)db_int(list, row, R_COLUMNS));
    table->id = id_at(list, row, R_ID);
    table->is_view = is_view;
    table->partitioned = kind == 'p';
    table->is_partition = db_bool(list, row, R_IS_PARTITION);
    table->owned = db_bool(list, row, R_OWNED);
    check_access(table, list, row);
    return table;
}

static void add_heap(SourceTable *table, const PGresult *result, int row)
{
    uint32_t id = id_at(result, row, H_ID);
    char kind = *db_text(result, row, H_KIND);
    if (id == table->id) {
        table->key = names_at(result, row, H_KEY);
        table->key_deferrable = db_bool(result, row, H_KEY_DEFERRABLE);
    }
    if (kind == 'p') {
        g_array_append_val(table->ancestors, id);
        return;
    }
    Heap *heap = source_table_add_heap(table, id);
    heap->schema = g_strdup(db_text(result, row, H_SCHEMA));
    heap->name = g_strdup(db_text(result, row, H_NAME));
    heap->kind = kind;
    heap->persistence = *db_text(result, row, H_PERSISTENCE);
    heap->identity = *db_text(result, row, H_IDENTITY);
    heap->identity_columns = names_at(result, row, H_IDENTITY_COLUMNS);
    heap->readable = db_bool(result, row, H_READABLE);
    heap->born_attached = db_bool(result, row, H_BORN_ATTACHED);
    heap->filenode = id_at(result, row, H_FILENODE);
    heap->key_version = id_at(result, row, H_KEY_VERSION);
    heap->toast = id_at(result, row, H_TOAST);
    heap->columns_version = db_int(result, row, H_COLUMNS_VERSION);
    heap->name_version = db_int(result, row, H_NAME_VERSION);
    heap->attachment_version = db_int(result, row, H_ATTACHMENT);
    table->rows += MAX(db_int(result, row, H_ROWS), 0);
}

static SourceColumn *add_column(SourceTable *table, const Db *db, const PGresult *result, int row)
{
    Type type;
    const char *base = db_text(result, row, C_BASE);
    if (base == NULL || !type_parse(base, &type))
        type = type_named("text");
    bool is_money = type.kind == TYPE_MONEY;
    if (is_money && db->money_scale != 2) {
        type = type_named("numeric(20,0)");
        type.scale = db->money_scale;
    }
    SourceColumn *column = source_table_add_column(table, db_text(result, row, C_NAME), type,
                                                   db_text(result, row, C_DECLARED));
    column->type_id = id_at(result, row, C_TYPE_ID);
    column->modifier = (int32_t)db_int(result, row, C_MODIFIER);
    column->is_money = is_money;
    column->money_scale = db->money_scale;
    return column;
}

static void add_table_column(SourceTable *table, const Db *db, const PGresult *result, int row)
{
    SourceColumn *column = add_column(table, db, result, row);
    column->number = (int)db_int(result, row, C_NUMBER);
    column->generated = *db_text(result, row, C_GENERATED) != '\0';
    column->is_virtual = *db_text(result, row, C_GENERATED) == 'v';
    column->type_parts = g_strdup(db_text(result, row, C_PARTS));
    column->labels = labels_parse(db_text(result, row, C_LABELS));
    column->missing = g_strdup(db_text(result, row, C_MISSING));
    column->missing_differs = db_bool(result, row, C_MISSING_DIFFERS);
    if (!db_bool(result, row, C_READABLE)) {
        g_autofree char *name = sql_table(table->schema, table->name);
        g_autofree char *role = sql_name(PQuser(db->conn));
        column->refusal =
            g_strdup_printf("may not be read (GRANT SELECT ON %s TO %s;)", name, role);
    }
}

static bool fill_in(Db *db, const GPtrArray *tables, Error *err)
{
    g_autoptr(GHashTable) by_id = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) ids = g_string_new("{0");
    for (guint i = 0; i < tables->len; i++) {
        SourceTable *table = tables->pdata[i];
        g_hash_table_insert(by_id, GUINT_TO_POINTER(table->id), table);
        g_string_append_printf(ids, ",%u", table->id);
    }
    const char *list = g_string_append(ids, "}")->str;
    g_autoptr(PGresult) heaps = db_query_with(db, heaps_sql, &list, 1, err);
    g_autoptr(PGresult) columns =
        heaps == NULL ? NULL : db_query_with(db, columns_sql, &list, 1, err);
    if (columns == NULL)
        return false;
    for (int row = 0; row < PQntuples(heaps); row++)
        add_heap(g_hash_table_lookup(by_id, GUINT_TO_POINTER(id_at(heaps, row, H_TOP))), heaps,
                 row);
    for (int row = 0; row < PQntuples(columns); row++)
        add_table_column(g_hash_table_lookup(by_id, GUINT_TO_POINTER(id_at(columns, row, C_TOP))),
                         db, columns, row);
    return true;
}

static PGresult *describe_result(Db *db, const PGresult *sample, Error *err)
{
    g_autoptr(GString) sql = g_string_new("SELECT " COLUMN_BASICS " FROM (VALUES ");
    for (int i = 0; i < PQnfields(sample); i++) {
        g_string_append_printf(sql, "%s(%d, %u::oid, %d, ", i > 0 ? ", " : "", i,
                               PQftype(sample, i), PQfmod(sample, i));
        sql_append_literal(sql, ENGINE_POSTGRES, PQfname(sample, i));
        g_string_append(sql, ")");
    }
    g_string_append(sql, ") AS a(place, atttypid, atttypmod, attname)"
                         " JOIN pg_type t ON t.oid = a.atttypid ORDER BY place");
    return db_query(db, sql->str, err);
}

static SourceTable *describe_query(Db *db, const char *schema, const char *name,
                                   const TableRule *rule, Error *err)
{
    g_autoptr(SourceTable) table = source_table_new(schema, name, rule, SHAPE_MAX_COLUMNS + 64);
    table->is_view = true;
    g_autofree char *query = source_table_query(table);
    g_autofree char *sql =
        g_strdup_printf("SAVEPOINT query; SELECT * FROM (%s) AS q LIMIT 0", query);
    g_autoptr(PGresult) sample = db_query(db, sql, err);
    g_autoptr(PGresult) columns = sample == NULL ? NULL : describe_result(db, sample, err);
    if (columns == NULL && err->kind != ERROR_FAILED)
        return NULL;
    if (columns == NULL) {
        *source_table_refuse(table) = *err;
        table->problem->kind = ERROR_USAGE;
        error_context(table->problem, "its query fails");
    }
    for (int row = 0; row < PQntuples(columns); row++)
        add_column(table, db, columns, row);
    return db_execute(db, "ROLLBACK TO query; RELEASE query", err) ? g_steal_pointer(&table) : NULL;
}

static bool add_queries(const Source *source, GPtrArray *tables, Error *err)
{
    const GPtrArray *entries = source->config->tables;
    for (guint i = 0; i < entries->len; i++) {
        const TableEntry *entry = entries->pdata[i];
        const char *schema = entry->schema != NULL ? entry->schema : source->default_schema;
        TableRule rule;
        if (entry->rule.query == NULL ||
            !config_table_rule(source->config, source->default_schema, schema, entry->name,
                               &rule) ||
            rule.query != entry->rule.query)
            continue;
        SourceTable *table = describe_query(postgres_db(source), schema, entry->name, &rule, err);
        if (table == NULL)
            return false;
        g_ptr_array_add(tables, table);
    }
    return true;
}

static GPtrArray *describe_in_snapshot(Source *source, Error *err)
{
    Db *db = postgres_db(source);
    g_autoptr(PGresult) list = db_query(db, relations_sql, err);
    if (list == NULL)
        return NULL;
    g_autoptr(GPtrArray) tables =
        g_ptr_array_new_with_free_func((GDestroyNotify)source_table_unref);
    for (int row = 0; row < PQntuples(list); row++) {
        SourceTable *table = select_relation(source, list, row);
        if (table != NULL)
            g_ptr_array_add(tables, table);
    }
    bool described = fill_in(db, tables, err) && (((PostgresSource *)source)->skips_queries ||
                                                  add_queries(source, tables, err));
    return described ? g_steal_pointer(&tables) : NULL;
}

GPtrArray *postgres_describe(Source *source, Error *err)
{
    if (PQtransactionStatus(postgres_db(source)->conn) != PQTRANS_IDLE)
        return describe_in_snapshot(source, err);
    if (!source->ops->begin(source, err))
        return NULL;
    g_autoptr(GPtrArray) tables = describe_in_snapshot(source, err);
    return tables != NULL && source->ops->end(source, err) ? g_steal_pointer(&tables) : NULL;
}
