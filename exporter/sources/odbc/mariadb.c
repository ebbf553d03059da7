/* MariaDB and MySQL. */
#include "exporter/sources/odbc/pages.h"

#include "common/base/digest.h"

#include <string.h>

#define TIMES "|date|time|datetime|timestamp|"
#define SHAPES                                                                                     \
    "|geometry|point|linestring|polygon|multipoint|multilinestring|multipolygon|"                  \
    "geometrycollection|geomcollection|"

static const TypeRule types[] = {
    {"|tinyint|smallint|year|", "smallint"},
    {"|mediumint|int|integer|", "integer"},
    {"|bigint|", "bigint"},
    {"|bit(1)|", "boolean"},
    {"|bit|", "numeric(20,0)"},
    {"|decimal|", "numeric"},
    {"|float|", "real"},
    {"|double|", "float8"},
    /* A CHAR comes with no padding, and in a query so do an ENUM and others under that name. */
    {"|char|varchar|enum|set|", "varchar"},
    {"|inet4|inet6|", "varchar(64)"},
    {"|tinytext|text|mediumtext|longtext|null|", "text"},
    {"|json|", "jsonb"},
    {"|binary|varbinary|", "varbyte"},
    {"|tinyblob|blob|mediumblob|longblob|", "bytea"},
    {"|date|", "date"},
    {"|time|", "time"},
    {"|datetime|", "timestamp"},
    {"|timestamp|", "timestamptz"},
    {"|uuid|", "uuid"},
    {0},
};

void mariadb_append_text(GString *sql, Cell text)
{
    g_autofree char *hex = g_malloc(2 * (size_t)text.size + 1);
    hex_encode(text.data, text.size, hex);
    g_string_append_printf(sql, "_utf8mb4 X'%s'", hex);
}

static void append_text(GString *sql, const char *text)
{
    mariadb_append_text(sql, cell_of(text, strlen(text)));
}

static void append_which(GString *sql, const OdbcSource *odbc, const SourceTable *table)
{
    g_string_append(sql, " WHERE table_schema = ");
    append_text(sql, *table->schema != '\0' ? table->schema : odbc->home);
    g_string_append(sql, " AND table_name = ");
    append_text(sql, table->name);
}

static char *columns_sql(const OdbcSource *odbc, const SourceTable *table)
{
    GString *sql = g_string_new(
        "SELECT column_name,"
        " CONCAT(data_type, IF(column_type RLIKE '^[a-z]*int[^ ]* unsigned', ' unsigned', '')),"
        " COALESCE(character_maximum_length, numeric_precision), numeric_scale, 0, 0,"
        " (SELECT seq_in_index FROM information_schema.statistics s");
    append_which(sql, odbc, table);
    g_string_append(sql, " AND index_name = 'PRIMARY' AND s.column_name = c.column_name)"
                         " FROM information_schema.columns c");
    append_which(sql, odbc, table);
    g_string_append(sql, " ORDER BY ordinal_position");
    return g_string_free(sql, false);
}

/* Left to itself, the driver makes a zero date NULL and gives a FLOAT six digits. */
static void append_reading(GString *sql, const SourceColumn *column, const char *operand)
{
    if (declared_as(column, TIMES))
        g_string_append_printf(sql, "CAST(%s AS CHAR)", operand);
    else if (declared_as(column, "|bit|year|"))
        g_string_append_printf(sql, "CAST(%s AS UNSIGNED)", operand);
    else if (declared_as(column, "|float|double|"))
        g_string_append_printf(sql, "%s * 1e0", operand);
    else if (declared_as(column, SHAPES))
        g_string_append_printf(sql, "ST_AsText(%s)", operand);
    else
        g_string_append(sql, operand);
}

static void append_value(GString *sql, const SourceColumn *column, const char *value)
{
    const Type *type = &column->column.type;
    /* The session's zone is UTC. */
    size_t zone = type->kind == TYPE_TIMESTAMPTZ && g_str_has_suffix(value, "+00") ? 3 : 0;
    g_autofree char *local = g_strndup(value, strlen(value) - zone);
    if (type_is_text(type))
        append_text(sql, value);
    else
        odbc_append_standard_value(sql, column, local);
}

static bool begin(OdbcSource *odbc, Error *err)
{
    return link_execute(odbc->link, "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY", err);
}

/*
 * A cursor in a block sends each row as a result of its own, which is all that the driver holds.
 * After its first result the driver gives only one piece of a value, so that piece must be enough.
 */
static bool read_row_by_row(Reading *reading, Sink *sink, Error *err)
{
    g_autoptr(GString) sql = g_string_new("BEGIN NOT ATOMIC FOR redferry_row IN (SELECT ");
    g_autoptr(GString) fields = g_string_new(NULL);
    g_autoptr(GString) lengths = g_string_new(NULL);
    for (size_t i = 0; i < reading->selection.column_count; i++) {
        const char *comma = i > 0 ? ", " : "";
        reading_append_column(reading, g_string_append(sql, comma), reading_column(reading, i));
        g_string_append_printf(sql, " AS redferry_%zu", i);
        g_string_append_printf(fields, "%sredferry_row.redferry_%zu", comma, i);
        const Type *type = &reading_column(reading, i)->column.type;
        if (type_is_text(type) || type->kind == TYPE_BINARY || type->kind == TYPE_JSON)
            g_string_append_printf(lengths, ", IFNULL(LENGTH(redferry_row.redferry_%zu), 0)", i);
    }
    g_string_append_printf(fields, ", 4 * GREATEST(0, 0%s)", lengths->str);
    g_array_append_vals(reading->fetches, &(Fetch){FETCH_ROOM, 0}, 1);
    reading_append_from(reading, sql);
    g_string_append_printf(sql, ") DO SELECT %s; END FOR; END", fields->str);
    return reading_pass(reading, sql->str, sink, err);
}

static bool read_mariadb(Reading *reading, Sink *sink, Error *err)
{
    bool has_pages = pages_possible(reading->selection.table);
    return (has_pages ? pages_read : read_row_by_row)(reading, sink, err);
}

static bool read_mysql(Reading *reading, Sink *sink, Error *err)
{
    return (pages_possible(reading->selection.table) ? pages_read : reading_run)(reading, sink,
                                                                                 err);
}

static const char *const setup[] = {
    "SET character_set_client = utf8mb4, character_set_connection = utf8mb4,"
    " character_set_results = utf8mb4",
    "SET time_zone = '+00:00', sql_select_limit = 18446744073709551615, max_sort_length = 16384,"
    " net_write_timeout = 86400, wait_timeout = 2147483, autocommit = 1",
    "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
    NULL,
};

#define SHARED_MEMBERS                                                                             \
    .speaks_utf8 = true, .has_databases = true, .quotes = "``", .setup = setup,                    \
    .home_sql = "SELECT DATABASE()", .clock_sql = "SELECT CAST(UTC_TIMESTAMP(6) AS CHAR)",         \
    .tables_sql = "SELECT '', table_schema, table_name, table_type, table_rows"                    \
                  " FROM information_schema.tables WHERE table_schema NOT IN"                      \
                  " ('information_schema', 'mysql', 'performance_schema', 'sys') ORDER BY 2, 3",   \
    .columns_sql = columns_sql, .lists_key = true, .types = types,                                 \
    .append_reading = append_reading, .append_value = append_value, .begin = begin,                \
    .brief_wait_sql = "SET lock_wait_timeout = 1", .waited_code = "/1205",                         \
    .locks_until_commit = true, .end = (const char *const[])                                       \
    {                                                                                              \
        "COMMIT", NULL                                                                             \
    }

const Dialect mariadb_dialect = {.product = "^MariaDB", .read = read_mariadb, SHARED_MEMBERS};
const Dialect mysql_dialect = {.product = "^MySQL", .read = read_mysql, SHARED_MEMBERS};
