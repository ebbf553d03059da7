#include "exporter/sources/odbc/capture/instance.h"

#include "common/base/digest.h"

#define OTHER_MODE "or give the table another mode"
#define GRANTS "GRANT SELECT ON SCHEMA::cdc and VIEW DATABASE STATE to the user in source.url."

enum { CAPTURED_INSTANCE, CAPTURED_NAME, CAPTURED_NUMBER };

static bool is_exported(const SourceTable *table, const SourceColumn *column)
{
    return !column->generated && rule_exposure(&table->rule, column->column.name) != EXPOSURE_NONE;
}

/* A column that was dropped and added again has a new number, and is captured as NULL. */
static bool is_captured(const Block *captured, const char *instance, const SourceColumn *column)
{
    for (size_t row = 0; row < captured->rows; row++)
        if (block_int(captured, row, CAPTURED_NUMBER) == column->number &&
            strcmp(block_text(captured, row, CAPTURED_INSTANCE), instance) == 0)
            return strcmp(block_text(captured, row, CAPTURED_NAME), column->column.name) == 0;
    return false;
}

static const SourceColumn *first_uncaptured(const Block *captured, const char *instance,
                                            const SourceTable *table)
{
    for (const SourceColumn *c = table->columns; c < table->columns + table->column_count; c++)
        if (is_exported(table, c) && !is_captured(captured, instance, c))
            return c;
    return NULL;
}

static Block *captured_columns(OdbcSource *odbc, const SourceTable *table, Error *err)
{
    g_autoptr(GString) name = g_string_new(NULL);
    odbc_append_table(odbc, name, table);
    g_autoptr(GString) sql =
        g_string_new("SELECT t.capture_instance, c.column_name, c.column_id"
                     " FROM cdc.change_tables t JOIN cdc.captured_columns c"
                     " ON c.object_id = t.object_id WHERE t.source_object_id = OBJECT_ID(N");
    odbc_append_text(sql, name->str);
    g_string_append(sql, ") ORDER BY t.create_date, t.capture_instance");
    return link_query(odbc->link, sql->str, err);
}

static char *choose_among(const Block *captured, const SourceTable *table, Error *err)
{
    const char *instance = "";
    const SourceColumn *missing = NULL;
    for (size_t row = 0; row < captured->rows; row++) {
        if (strcmp(block_text(captured, row, CAPTURED_INSTANCE), instance) == 0)
            continue;
        instance = block_text(captured, row, CAPTURED_INSTANCE);
        if ((missing = first_uncaptured(captured, instance, table)) == NULL)
            return g_strdup(instance);
    }
    g_autoptr(GString) enable = g_string_new("EXEC sys.sp_cdc_enable_table @source_schema = N");
    odbc_append_text(enable, table->schema);
    odbc_append_text(g_string_append(enable, ", @source_name = N"), table->name);
    g_string_append(enable, ", @role_name = NULL");
    if (missing == NULL) {
        error_set(err, ERROR_USAGE, "change data capture is not enabled for it");
        error_hint(err, "Run: %s", enable->str);
        return NULL;
    }
    g_autofree char *next = g_strconcat(instance, "_2", NULL);
    odbc_append_text(g_string_append(enable, ", @capture_instance = N"), next);
    error_set(err, ERROR_USAGE, "no capture instance has its column \"%s\"", missing->column.name);
    error_hint(err, "Leave the column out with exclude_columns, or make a new instance: %s",
               enable->str);
    return NULL;
}

char *instance_choose(OdbcSource *odbc, const SourceTable *table, Error *err)
{
    g_autoptr(Block) captured = captured_columns(odbc, table, err);
    return captured == NULL ? NULL : choose_among(captured, table, err);
}

void instance_append_table(const OdbcSource *odbc, GString *sql, const char *instance)
{
    g_autofree char *name = g_strconcat(instance, "_CT", NULL);
    odbc_append_name(odbc, g_string_append(sql, "cdc."), name);
}

static bool vet_database(OdbcSource *odbc, Error *err)
{
    const char *start = odbc->source.config->source.start;
    if (start != NULL && !is_among(start, "|snapshot|now|")) {
        error_set(err, ERROR_USAGE, "SQL Server cannot be followed from a given place or time");
        return error_hint(err, "Set source.start to \"snapshot\" or \"now\".");
    }
    bool has_snapshots = false;
    g_autoptr(Block) enabled = link_query(
        odbc->link, "SELECT 1 FROM sys.databases WHERE name = DB_NAME() AND is_cdc_enabled = 1",
        err);
    if (enabled == NULL || !sqlserver_has_snapshots(odbc, &has_snapshots, err))
        return false;
    if (enabled->rows == 0) {
        error_set(err, ERROR_USAGE, "change data capture is not enabled in its database");
        return error_hint(err, "Run: EXEC sys.sp_cdc_enable_db");
    }
    if (has_snapshots)
        return true;
    error_set(err, ERROR_USAGE, "its database allows no snapshots, which the first copy needs");
    return error_hint(err, "Run: " ALLOW_SNAPSHOTS);
}

/* A copy's place in the log is known only roughly, and only by key can a change be applied twice.
 */
static bool vet_key(const SourceTable *table, Error *err)
{
    bool usable = odbc_key_names(table) != NULL;
    for (const SourceColumn *c = table->columns; c < table->columns + table->column_count; c++)
        usable = usable && (!odbc_is_key(table, c->column.name) || is_exported(table, c));
    if (usable)
        return true;
    error_set(err, ERROR_USAGE,
              "mode \"cdc\" on SQL Server needs a key among the exported columns");
    return error_hint(
        err, "Name unique columns that are not computed, as in key = [\"id\"], " OTHER_MODE ".");
}

static bool is_large(const SourceColumn *column)
{
    const Type *type = &column->column.type;
    return (type_is_text(type) || type->kind == TYPE_BINARY) && type->size == TYPE_NO_SIZE;
}

/* The condition is evaluated on old images too, which lack large and computed values. */
static bool vet_where(OdbcSource *odbc, const SourceTable *table, const Block *captured,
                      const char *instance, Error *err)
{
    const char *where = table->rule.where;
    g_autoptr(GString) sql = g_string_new("SELECT 1 FROM (SELECT [__$operation]");
    for (const SourceColumn *c = table->columns; c < table->columns + table->column_count; c++)
        if (!c->generated && !is_large(c) && is_captured(captured, instance, c))
            odbc_append_name(odbc, g_string_append(sql, ", "), c->column.name);
    instance_append_table(odbc, g_string_append(sql, " FROM "), instance);
    odbc_append_name(odbc, g_string_append(sql, ") "), table->name);
    g_string_append_printf(sql, " WHERE 1 = 0 AND (%s\n)", where);
    if (g_regex_match_simple("('[^']*'|\\[[^]]*\\])(*SKIP)(*FAIL)|\\b(select|get(utc)?date|"
                             "sys(utc)?datetime\\w*|current_\\w*(time|date)\\w*|rand|newid)\\b",
                             where, G_REGEX_CASELESS | G_REGEX_RAW, 0))
        error_set(err, ERROR_FAILED, "it depends on the clock or on other rows");
    else if (link_execute(odbc->link, sql->str, err))
        return true;
    if (err->kind != ERROR_FAILED)
        return false;
    err->kind = ERROR_USAGE;
    error_context(err, "its where cannot be applied to a change");
    return error_hint(err, "Use only captured columns that are neither computed nor of a (max), "
                           "text or xml type, " OTHER_MODE ".");
}

static bool vet_instance(OdbcSource *odbc, const SourceTable *table, Error *err)
{
    g_autoptr(Block) captured = captured_columns(odbc, table, err);
    g_autofree char *instance = captured == NULL ? NULL : choose_among(captured, table, err);
    if (instance == NULL)
        return false;
    g_autoptr(GString) sql = g_string_new("SELECT [__$command_id] FROM ");
    instance_append_table(odbc, sql, instance);
    return link_execute(odbc->link, g_string_append(sql, " WHERE 1 = 0")->str, err) &&
           (table->rule.where == NULL || vet_where(odbc, table, captured, instance, err));
}

bool instance_vet(OdbcSource *odbc, const SourceTable *table, Error *err)
{
    if (vet_database(odbc, err) && vet_key(table, err) && vet_instance(odbc, table, err))
        return true;
    if (err->kind != ERROR_FAILED)
        return false;
    err->kind = ERROR_USAGE;
    error_context(err, "cannot read its capture table");
    return error_hint(err, "Use SQL Server 2016 SP1 or later, and " GRANTS);
}

GHashTable *instance_starts(OdbcSource *odbc, Error *err)
{
    g_autoptr(Block) list =
        capture_query(odbc, "SELECT capture_instance, start_lsn FROM cdc.change_tables", "tl", err);
    if (list == NULL)
        return NULL;
    GHashTable *starts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (size_t row = 0; row < list->rows; row++)
        g_hash_table_insert(starts, g_strdup(block_text(list, row, 0)),
                            g_strdup(block_text(list, row, 1)));
    return starts;
}

char *instance_catalog_stamp(OdbcSource *odbc, Error *err)
{
    g_autoptr(Block) tables = link_query(
        odbc->link, "SELECT object_id, name, modify_date FROM sys.tables ORDER BY object_id", err);
    if (tables == NULL)
        return NULL;
    char stamp[SHA256_HEX_SIZE];
    sha256_hex(tables->bytes->str, tables->bytes->len, stamp);
    return g_strdup(stamp);
}
