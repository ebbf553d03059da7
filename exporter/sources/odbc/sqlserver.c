/* SQL Server, through FreeTDS or Microsoft's driver. */
#include "exporter/sources/odbc/dialect.h"

#include "common/base/log.h"
#include "exporter/sources/odbc/value.h"

#include <stdatomic.h>
#include <string.h>

#define ROWVERSION "|timestamp|rowversion|"
#define FIRST_DATETIME "1753"

static const TypeRule types[] = {
    {"|bit|", "boolean"},
    {"|tinyint|smallint|", "smallint"},
    {"|int|", "integer"},
    {"|bigint|", "bigint"},
    {"|decimal|numeric|", "numeric"},
    {"|money|", "numeric(19,4)"},
    {"|smallmoney|", "numeric(10,4)"},
    {"|real|", "real"},
    {"|float|", "float8"},
    {"|char|nchar|", "char"},
    {"|varchar|nvarchar|sysname|", "varchar"},
    {"|text|ntext|xml|json|", "text"},
    {"|binary|varbinary|", "varbyte"},
    {ROWVERSION, "bigint"},
    {"|image|", "bytea"},
    {"|date|", "date"},
    {"|time|", "time"},
    {"|smalldatetime|datetime|datetime2|", "timestamp"},
    {"|datetimeoffset|", "timestamptz"},
    {"|uniqueidentifier|", "uuid"},
    {0},
};

/* The driver's own list gives an alias type's name, and no column's id. */
static char *columns_sql(const OdbcSource *odbc, const SourceTable *table)
{
    g_autoptr(GString) name = g_string_new(NULL);
    odbc_append_table(odbc, name, table);
    GString *sql = g_string_new(
        "SELECT name, COALESCE(TYPE_NAME(system_type_id), TYPE_NAME(user_type_id)),"
        " CASE WHEN [precision] > 0 THEN [precision]"
        " WHEN TYPE_NAME(system_type_id) IN (N'nchar', N'nvarchar') THEN max_length / 2"
        " ELSE max_length END, scale, column_id, is_computed"
        " FROM sys.columns WHERE object_id = OBJECT_ID(N");
    odbc_append_text(sql, name->str);
    g_string_append(sql, ") ORDER BY column_id");
    return g_string_free(sql, false);
}

static void append_reading(GString *sql, const SourceColumn *column, const char *operand)
{
    if (declared_as(column, "|hierarchyid|geography|geometry|sql_variant|vector|"))
        g_string_append_printf(sql, "CAST(%s AS nvarchar(max))", operand);
    else if (declared_as(column, ROWVERSION))
        g_string_append_printf(sql, "CAST(%s AS bigint)", operand);
    else
        g_string_append(sql, operand);
}

static void append_time(GString *sql, const SourceColumn *column, const char *value)
{
    g_autofree char *zoned = g_strconcat(value, g_str_has_suffix(value, "+00") ? ":00" : "", NULL);
    /* A datetime counts in 1/300 s, and equals its own text only as a datetime. */
    bool ticks = declared_as(column, "|datetime|") && strcmp(value, FIRST_DATETIME) > 0;
    g_string_append(sql, ticks ? "CAST(CAST(" : "CAST(");
    odbc_append_text(sql, zoned);
    g_string_append_printf(sql, " AS %s(7))%s",
                           declared_as(column, "|datetimeoffset|") ? "datetimeoffset" : "datetime2",
                           ticks ? " AS datetime)" : "");
}

static void append_value(GString *sql, const SourceColumn *column, const char *value)
{
    const Type *type = &column->column.type;
    if (declared_as(column, "|date|smalldatetime|datetime|datetime2|datetimeoffset|"))
        append_time(sql, column, value);
    else if (declared_as(column, ROWVERSION))
        g_string_append_printf(sql, "0x%016" G_GINT64_MODIFIER "x",
                               g_ascii_strtoull(value, NULL, 10));
    else if (type->kind == TYPE_BINARY)
        g_string_append_printf(sql, "0x%.*s", (int)strspn(value, "0123456789abcdefABCDEF"), value);
    else
        odbc_append_standard_value(g_string_append(sql, type_is_text(type) ? "N" : ""), column,
                                   value);
}

bool sqlserver_has_snapshots(OdbcSource *odbc, bool *allowed, Error *err)
{
    g_autoptr(Block) state = link_query(
        odbc->link, "SELECT snapshot_isolation_state FROM sys.databases WHERE name = DB_NAME()",
        err);
    *allowed = state != NULL && state->rows > 0 && block_int(state, 0, 0) == 1;
    return state != NULL;
}

static bool begin(OdbcSource *odbc, Error *err)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    /* The snapshot starts at the first read of a table. */
    static const char *const statements[] = {"SET TRANSACTION ISOLATION LEVEL SNAPSHOT",
                                             "BEGIN TRANSACTION",
                                             "SELECT TOP (1) object_id FROM sys.objects", NULL};
    bool allowed = false;
    if (!sqlserver_has_snapshots(odbc, &allowed, err))
        return false;
    odbc->source.unsteady = !allowed;
    if (!allowed && !atomic_flag_test_and_set(&warned))
        log_warning("the source allows no snapshots, so its tables are read as they change; "
                    "to have them, run: " ALLOW_SNAPSHOTS);
    return !allowed || odbc_execute_all(odbc, statements, err);
}

/* A rowversion is assigned at the write, so a lower one may commit after a higher one. */
static bool horizon(OdbcSource *odbc, const SourceColumn *column, char **value, Error *err)
{
    if (!declared_as(column, ROWVERSION))
        return true;
    g_autoptr(Block) least =
        link_query(odbc->link, "SELECT CAST(MIN_ACTIVE_ROWVERSION() AS bigint)", err);
    *value = least == NULL ? NULL : g_strdup(block_text(least, 0, 0));
    return least != NULL;
}

const Dialect sqlserver_dialect = {
    .product = "^Microsoft SQL Server",
    /* FreeTDS does not pad the year 1. No target has a seventh decimal. */
    .leeway = TIME_SHORT_YEARS | TIME_CUT_TO_SIX,
    .quotes = "[]",
    .setup = (const char *const[]){"SET TEXTSIZE 2147483647", "SET DEADLOCK_PRIORITY LOW",
                                   "SET TRANSACTION ISOLATION LEVEL READ COMMITTED", NULL},
    .home_sql = "SELECT SCHEMA_NAME()",
    .clock_sql = "SELECT SYSUTCDATETIME()",
    .system_schemas = "|sys|information_schema|cdc|",
    .columns_sql = columns_sql,
    .types = types,
    .append_reading = append_reading,
    .append_value = append_value,
    .begin = begin,
    .end = (const char *const[]){"COMMIT TRANSACTION",
                                 "SET TRANSACTION ISOLATION LEVEL READ COMMITTED", NULL},
    .brief_wait_sql = "SET LOCK_TIMEOUT 1000",
    .waited_code = "/1222",
    .horizon = horizon,
};
