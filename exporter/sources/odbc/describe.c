/* Finds the selected tables, with their columns and keys. */
#include "exporter/sources/odbc/capture/instance.h"

#include <string.h>

enum { OWN_NAME, OWN_TYPE_NAME, OWN_SIZE, OWN_SCALE, OWN_NUMBER, OWN_COMPUTED, OWN_KEY_PLACE };
enum { TABLES_ROWS = TABLES_KIND + 1 };

static const char *text_or_empty(const Block *block, size_t row, size_t column)
{
    const char *text = block_text(block, row, column);
    return text == NULL ? "" : text;
}

/* The catalog calls take patterns, in which "_" matches any letter. */
static bool is_about(const Block *block, size_t row, const SourceTable *table)
{
    return strcmp(text_or_empty(block, row, CATALOG_TABLE), table->name) == 0 &&
           (*table->schema == '\0' ||
            strcmp(text_or_empty(block, row, CATALOG_SCHEMA), table->schema) == 0);
}

static Block *ask_about(OdbcSource *odbc, Ask ask, const SourceTable *table, Error *err)
{
    const char *schema = *table->schema == '\0' ? NULL : table->schema;
    return link_ask(odbc->link, (Question){.ask = ask, .schema = schema, .table = table->name},
                    err);
}

static void set_key(SourceTable *table, const Block *block, size_t name, size_t place)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    bool any = false;
    for (int64_t wanted = 1; wanted <= (int64_t)block->rows; wanted++)
        for (size_t row = 0; row < block->rows; row++)
            if (block_int(block, row, place) == wanted) {
                g_strv_builder_add(names, text_or_empty(block, row, name));
                any = true;
            }
    table->key = any ? g_strv_builder_end(names) : NULL;
}

static bool find_key(OdbcSource *odbc, SourceTable *table, Error *err)
{
    if (table->is_view || odbc->dialect->lists_key)
        return true;
    g_autoptr(Block) key = ask_about(odbc, ASK_PRIMARY_KEY, table, err);
    if (key != NULL)
        set_key(table, key, CATALOG_COLUMN, KEY_PLACE);
    /* A driver need not have this call. */
    return key != NULL || g_str_has_prefix(err->code, "IM001") ||
           g_str_has_prefix(err->code, "HYC00");
}

static void make_room(SourceTable *table, size_t columns)
{
    g_free(table->columns);
    table->columns = g_new0(SourceColumn, columns);
}

static void add_standard_columns(const Dialect *dialect, SourceTable *table, const Block *block)
{
    make_room(table, block->rows);
    for (size_t row = 0; row < block->rows; row++) {
        if (table->rule.query == NULL && !is_about(block, row, table))
            continue;
        g_autofree char *type = g_ascii_strdown(text_or_empty(block, row, COLUMNS_TYPE_NAME), -1);
        SourceColumn *column =
            odbc_add_column(dialect, table,
                            &(ColumnFacts){.name = text_or_empty(block, row, CATALOG_COLUMN),
                                           .type_name = type,
                                           .sql_type = (int)block_int(block, row, COLUMNS_SQL_TYPE),
                                           .size = block_int(block, row, COLUMNS_SIZE),
                                           .scale = block_int(block, row, COLUMNS_SCALE)});
        if (*column->column.name == '\0' && column->refusal == NULL)
            column->refusal = g_strdup("has no name; give it one with AS");
    }
}

static void add_own_columns(const Dialect *dialect, SourceTable *table, const Block *block)
{
    if (dialect->lists_key)
        set_key(table, block, OWN_NAME, OWN_KEY_PLACE);
    make_room(table, block->rows);
    for (size_t row = 0; row < block->rows; row++) {
        g_autofree char *type = g_ascii_strdown(text_or_empty(block, row, OWN_TYPE_NAME), -1);
        SourceColumn *column =
            odbc_add_column(dialect, table,
                            &(ColumnFacts){.name = text_or_empty(block, row, OWN_NAME),
                                           .type_name = type,
                                           .size = block_int(block, row, OWN_SIZE),
                                           .scale = block_int(block, row, OWN_SCALE)});
        column->number = (int)block_int(block, row, OWN_NUMBER);
        column->generated = block_int(block, row, OWN_COMPUTED) != 0;
    }
}

static bool describe_table(OdbcSource *odbc, SourceTable *table, Error *err)
{
    const Dialect *dialect = odbc->dialect;
    if (!find_key(odbc, table, err))
        return false;
    g_autofree char *sql = dialect->columns_sql == NULL ? NULL : dialect->columns_sql(odbc, table);
    g_autoptr(Block) columns =
        sql != NULL ? link_query(odbc->link, sql, err) : ask_about(odbc, ASK_COLUMNS, table, err);
    if (columns != NULL)
        (sql != NULL ? add_own_columns : add_standard_columns)(dialect, table, columns);
    return columns != NULL;
}

static bool describe_query(OdbcSource *odbc, SourceTable *table, Error *err)
{
    g_autofree char *query = source_table_query(table);
    g_autofree char *sql = g_strdup_printf("SELECT * FROM (%s) q WHERE 1 = 0", query);
    g_autoptr(Block) columns =
        link_ask(odbc->link, (Question){.ask = ASK_RESULT_COLUMNS, .sql = sql}, err);
    if (columns != NULL)
        add_standard_columns(odbc->dialect, table, columns);
    return columns != NULL;
}

static bool describe_columns(OdbcSource *odbc, SourceTable *table, Error *err)
{
    bool is_query = table->rule.query != NULL;
    if ((is_query ? describe_query : describe_table)(odbc, table, err))
        return true;
    if (err->kind == ERROR_FAILED)
        err->kind = ERROR_USAGE;
    return error_context(err, "%s", is_query ? "its query fails" : "could not read its columns");
}

static bool vet_mode(OdbcSource *odbc, const SourceTable *table, Error *err)
{
    if (table->rule.mode != MODE_CDC)
        return true;
    if (odbc->dialect == &sqlserver_dialect && !table->is_view)
        return instance_vet(odbc, table, err);
    error_set(err, ERROR_USAGE, "over ODBC, mode \"cdc\" follows only SQL Server's tables");
    return error_hint(err, "Use mode \"timestamp\", \"version\", \"hash\" or \"full\".");
}

static bool fill_in(OdbcSource *odbc, SourceTable *table, Error *err)
{
    if (describe_columns(odbc, table, err) && vet_mode(odbc, table, err))
        return true;
    if (err->kind == ERROR_USAGE)
        *source_table_refuse(table) = *err;
    return err->kind == ERROR_USAGE;
}

static bool is_wanted(const Source *source, const char *schema, const char *name, TableRule *rule)
{
    return config_table_rule(source->config, source->default_schema, schema, name, rule) &&
           rule->query == NULL;
}

static bool is_mentioned(const Source *source, const char *schema, const char *name)
{
    for (guint i = 0; i < source->config->tables->len; i++) {
        const TableEntry *entry = source->config->tables->pdata[i];
        if (table_pattern_matches(entry->pattern, source->default_schema, schema, name))
            return true;
    }
    return false;
}

static SourceTable *select_table(const OdbcSource *odbc, const Block *list, size_t row)
{
    const Dialect *dialect = odbc->dialect;
    const char *schema = text_or_empty(list, row, CATALOG_SCHEMA);
    const char *name = text_or_empty(list, row, CATALOG_TABLE);
    const char *kind = text_or_empty(list, row, TABLES_KIND);
    bool is_view = is_among(kind, "|view|materialized view|matview|");
    if (is_among(schema, dialect->system_schemas) ||
        !(is_view || is_among(kind, "|table|base table|system versioned|")))
        return NULL;
    if (dialect->has_databases && strcmp(schema, odbc->home) == 0 &&
        is_mentioned(&odbc->source, "", name))
        schema = "";
    TableRule rule;
    if (!is_wanted(&odbc->source, schema, name, &rule))
        return NULL;
    SourceTable *table = source_table_new(schema, name, &rule, 0);
    table->is_view = is_view;
    table->rows = dialect->tables_sql != NULL ? block_int(list, row, TABLES_ROWS) : 0;
    return table;
}

static SourceTable *select_query(const Source *source, const TableEntry *entry)
{
    const char *schema = entry->schema != NULL ? entry->schema : source->default_schema;
    TableRule rule;
    if (entry->rule.query == NULL ||
        !config_table_rule(source->config, source->default_schema, schema, entry->name, &rule) ||
        rule.query != entry->rule.query)
        return NULL;
    SourceTable *table = source_table_new(schema, entry->name, &rule, 0);
    table->is_view = true;
    return table;
}

GPtrArray *odbc_describe(Source *source, Error *err)
{
    OdbcSource *odbc = (OdbcSource *)source;
    const char *sql = odbc->dialect->tables_sql;
    g_autoptr(Block) list = link_ask(
        odbc->link, (Question){.ask = sql != NULL ? ASK_SQL : ASK_TABLES, .sql = sql}, err);
    if (list == NULL) {
        error_context(err, "could not list the source's tables");
        return NULL;
    }
    const GPtrArray *entries = source->config->tables;
    g_autoptr(GPtrArray) tables =
        g_ptr_array_new_with_free_func((GDestroyNotify)source_table_unref);
    for (size_t i = 0; i < list->rows + entries->len; i++) {
        SourceTable *table = i < list->rows ? select_table(odbc, list, i)
                                            : select_query(source, entries->pdata[i - list->rows]);
        if (table == NULL)
            continue;
        g_ptr_array_add(tables, table);
        if (!fill_in(odbc, table, err))
            return NULL;
    }
    return g_steal_pointer(&tables);
}
