/* Each query reads pg_* tables alone, so that it runs on the leader node. */
#include "exporter/sources/redshift/redshift.h"

#include "common/db/quote.h"

#include <stdlib.h>
#include <string.h>

enum { R_ID, R_SCHEMA, R_NAME, R_KIND, R_ROWS, R_STYLE };
static const char relations_sql[] =
    "SELECT c.oid, n.nspname, c.relname, c.relkind, c.reltuples, c.reldiststyle"
    " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
    " WHERE c.relkind IN ('r', 'v') ORDER BY n.nspname, c.relname";

enum { C_TABLE, C_NUMBER, C_NAME, C_TYPE, C_NOT_NULL, C_ENCODING, C_DISTKEY, C_SORT, C_DEFAULT };
#define COLUMNS_SQL                                                                                \
    "SELECT a.attrelid, a.attnum, a.attname, format_type(a.atttypid, a.atttypmod), a.attnotnull,"  \
    " format_encoding(CAST(a.attencodingtype AS integer)), a.attisdistkey, a.attsortkeyord,"       \
    " d.adsrc FROM pg_attribute a"                                                                 \
    " LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum"                     \
    " WHERE a.attnum > 0 AND NOT a.attisdropped AND a.attrelid IN (%s)"                            \
    " ORDER BY a.attrelid, a.attnum"
#define KEYS_SQL                                                                                   \
    "SELECT conrelid, conkey FROM pg_constraint WHERE contype = 'p' AND conrelid IN (%s)"

enum { STYLE_EVEN = 0, STYLE_KEY = 1, STYLE_ALL = 8 };

static bool is_internal(const char *schema, const char *name)
{
    return g_str_has_prefix(schema, "pg_") || strcmp(schema, "information_schema") == 0 ||
           strcmp(schema, "catalog_history") == 0 || strcmp(schema, "redferry") == 0 ||
           g_str_has_prefix(name, "mv_tbl__");
}

static DistStyle dist_style(int64_t code)
{
    if (code == STYLE_EVEN || code == STYLE_KEY)
        return code == STYLE_EVEN ? DIST_EVEN : DIST_KEY;
    return code == STYLE_ALL ? DIST_ALL : DIST_AUTO;
}

/* A pattern takes only the users' own tables. */
static SourceTable *select_relation(Source *source, const PGresult *list, int row)
{
    const char *schema = db_text(list, row, R_SCHEMA), *name = db_text(list, row, R_NAME);
    bool is_view = *db_text(list, row, R_KIND) == 'v';
    TableRule rule;
    if (!source_selects(source, (uint32_t)db_int(list, row, R_ID), schema, name, &rule) ||
        rule.query != NULL ||
        ((is_view || is_internal(schema, name)) && !source_names_exactly(source, schema, name)))
        return NULL;
    SourceTable *table = source_table_new(schema, name, &rule, 0);
    table->id = (uint32_t)db_int(list, row, R_ID);
    table->is_view = is_view;
    table->rows = (int64_t)g_ascii_strtod(PQgetvalue(list, row, R_ROWS), NULL);
    table->diststyle = is_view ? DIST_DEFAULT : dist_style(db_int(list, row, R_STYLE));
    return table;
}

static SourceColumn *add_column(SourceTable *table, const char *name, const char *declared)
{
    Type type;
    /* The type of a bare string in a query. */
    bool known = type_parse(strstr(declared, "unknown") != NULL ? "text" : declared, &type);
    if (!known)
        type = type_named("text");
    type.in_bytes = true;
    table->columns = g_renew(SourceColumn, table->columns, table->column_count + 1);
    table->columns[table->column_count] = (SourceColumn){0};
    SourceColumn *column = source_table_add_column(table, name, type, declared);
    if (!known)
        column->refusal =
            g_strdup_printf("has the type %s, which redferry does not know", declared);
    return column;
}

/* The default reads like "identity"(108464, 0, '1,1'::text). */
static void read_identity(Column *column, const char *fallback)
{
    if (fallback == NULL || !(g_str_has_prefix(fallback, "\"identity\"(") ||
                              g_str_has_prefix(fallback, "default_identity(")))
        return;
    const char *quote = strchr(fallback, '\'');
    char *comma = NULL;
    if (quote != NULL)
        column->identity_seed = g_ascii_strtoll(quote + 1, &comma, 10);
    column->identity = comma != NULL && *comma == ',';
    if (column->identity)
        column->identity_step = g_ascii_strtoll(comma + 1, NULL, 10);
}

static void place_name(char ***names, size_t place, size_t room, const char *name)
{
    if (*names == NULL)
        *names = g_new0(char *, room + 1);
    if (place < room && (*names)[place] == NULL)
        (*names)[place] = g_strdup(name);
}

static void add_catalog_column(SourceTable *table, const PGresult *result, int row)
{
    const char *name = db_text(result, row, C_NAME);
    SourceColumn *column = add_column(table, name, db_text(result, row, C_TYPE));
    column->number = (int)db_int(result, row, C_NUMBER);
    if (table->is_view)
        return;
    const char *encoding = db_text(result, row, C_ENCODING);
    column->column.encoding = g_strdup(g_strcmp0(encoding, "none") == 0 ? "raw" : encoding);
    column->column.not_null = db_bool(result, row, C_NOT_NULL);
    read_identity(&column->column, db_text(result, row, C_DEFAULT));
    if (db_bool(result, row, C_DISTKEY) && table->diststyle == DIST_KEY)
        table->distkey = g_strdup(name);
    int64_t order = db_int(result, row, C_SORT);
    table->interleaved |= order < 0;
    if (order != 0)
        place_name(&table->sortkey, (size_t)llabs(order) - 1, SHAPE_MAX_COLUMNS, name);
}

/* `numbers` reads like {2,1}. */
static void add_key(SourceTable *table, const char *numbers)
{
    g_auto(GStrv) parts = g_strsplit(numbers + 1, ",", -1);
    for (size_t i = 0; parts[i] != NULL; i++) {
        const SourceColumn *column =
            source_table_column_numbered(table, (int)g_ascii_strtoll(parts[i], NULL, 10));
        if (column != NULL)
            place_name(&table->key, i, g_strv_length(parts), column->column.name);
    }
}

static bool add_details(Db *db, const GPtrArray *tables, Error *err)
{
    g_autoptr(GHashTable) by_id = g_hash_table_new(NULL, NULL);
    g_autoptr(GString) ids = g_string_new("0");
    for (guint i = 0; i < tables->len; i++) {
        SourceTable *table = tables->pdata[i];
        g_hash_table_insert(by_id, GUINT_TO_POINTER(table->id), table);
        g_string_append_printf(ids, ",%u", table->id);
    }
    g_autofree char *columns_sql = g_strdup_printf(COLUMNS_SQL, ids->str);
    g_autofree char *keys_sql = g_strdup_printf(KEYS_SQL, ids->str);
    g_autoptr(PGresult) columns = db_query(db, columns_sql, err);
    g_autoptr(PGresult) keys = columns == NULL ? NULL : db_query(db, keys_sql, err);
    if (keys == NULL)
        return false;
    for (int row = 0; row < PQntuples(columns); row++)
        add_catalog_column(
            g_hash_table_lookup(by_id, GUINT_TO_POINTER(db_int(columns, row, C_TABLE))), columns,
            row);
    for (int row = 0; row < PQntuples(keys); row++)
        add_key(g_hash_table_lookup(by_id, GUINT_TO_POINTER(db_int(keys, row, 0))),
                db_text(keys, row, 1));
    return true;
}

static bool has_capitals(const char *name)
{
    return strpbrk(name, G_CSET_A_2_Z) != NULL;
}

/* Only if it is needed, since it changes the meaning of quoted names in the user's own SQL. */
static bool keep_case_if_needed(Db *db, const GPtrArray *tables, Error *err)
{
    bool needed = false;
    for (guint i = 0; i < tables->len; i++) {
        const SourceTable *table = tables->pdata[i];
        needed |= table->id != 0 && (has_capitals(table->schema) || has_capitals(table->name));
        for (size_t c = 0; c < table->column_count; c++)
            needed |= has_capitals(table->columns[c].column.name);
    }
    return !needed || db_execute(db, "SET enable_case_sensitive_identifier TO true", err);
}

static bool add_sampled_columns(Db *db, SourceTable *table, const PGresult *sample, Error *err)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    for (int i = 0; i < PQnfields(sample); i++)
        g_string_append_printf(sql, "%s format_type(%u, %d)", i > 0 ? "," : "SELECT",
                               PQftype(sample, i), PQfmod(sample, i));
    g_autoptr(PGresult) types = db_query(db, sql->str, err);
    for (int i = 0; types != NULL && i < PQnfields(sample); i++)
        add_column(table, PQfname(sample, i), PQgetvalue(types, 0, i));
    return types != NULL;
}

/* For what pg_attribute does not know: queries, late-binding views and external tables. */
static bool describe_by_sample(Source *source, SourceTable *table, Error *err)
{
    Db *db = redshift_db(source);
    g_autoptr(GString) sql = g_string_new("SELECT * FROM ");
    redshift_append_relation(sql, table);
    g_string_append(sql, " LIMIT 0");
    g_autoptr(PGresult) sample = db_query(db, sql->str, err);
    if (sample != NULL)
        return add_sampled_columns(db, table, sample, err);
    if (err->kind != ERROR_FAILED)
        return false;
    *source_table_refuse(table) = *err;
    table->problem->kind = ERROR_USAGE;
    error_context(table->problem,
                  table->rule.query != NULL ? "its query fails" : "it cannot be read");
    /* There are no savepoints. */
    return PQtransactionStatus(db->conn) == PQTRANS_IDLE ||
           (source->ops->end(source, err) && source->ops->begin(source, err));
}

static bool has_table_for(const Source *source, const GPtrArray *tables, const TableEntry *entry)
{
    for (guint i = 0; i < tables->len; i++) {
        const SourceTable *table = tables->pdata[i];
        if (table_pattern_matches(entry->pattern, source->default_schema, table->schema,
                                  table->name))
            return true;
    }
    return false;
}

static void add_uncatalogued(const Source *source, GPtrArray *tables)
{
    const GPtrArray *entries = source->config->tables;
    for (guint i = 0; i < entries->len; i++) {
        const TableEntry *entry = entries->pdata[i];
        const char *schema = entry->schema != NULL ? entry->schema : source->default_schema;
        TableRule rule;
        if (entry->name == NULL || has_table_for(source, tables, entry) ||
            !config_table_rule(source->config, source->default_schema, schema, entry->name, &rule))
            continue;
        SourceTable *table = source_table_new(schema, entry->name, &rule, 0);
        table->is_view = true;
        g_ptr_array_add(tables, table);
    }
}

static bool is_absent(const SourceTable *table)
{
    return table->id == 0 && table->rule.query == NULL && table->problem != NULL &&
           (error_has_code(table->problem, "42P01") || error_has_code(table->problem, "3F000"));
}

GPtrArray *redshift_describe(Source *source, Error *err)
{
    Db *db = redshift_db(source);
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
    if (!add_details(db, tables, err) || !keep_case_if_needed(db, tables, err))
        return NULL;
    add_uncatalogued(source, tables);
    for (guint i = tables->len; i-- > 0;) {
        SourceTable *table = tables->pdata[i];
        if (table->column_count == 0 && table->problem == NULL &&
            !describe_by_sample(source, table, err))
            return NULL;
        if (is_absent(table))
            g_ptr_array_remove_index(tables, i);
    }
    /* A failed sample has rolled the setting back. */
    return keep_case_if_needed(db, tables, err) ? g_steal_pointer(&tables) : NULL;
}
