#include "exporter/sources/odbc/odbc.h"

#include "common/base/clock.h"
#include "exporter/sources/odbc/connect.h"
#include "exporter/sources/odbc/courtesy.h"

#include <string.h>

static const Dialect standard_dialect = {
    .system_schemas = "|information_schema|pg_catalog|sys|syscat|sysibm|sysstat|system|",
};

bool is_among(const char *name, const char *names)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    g_autofree char *barred = g_strconcat("|", lower, "|", NULL);
    return names != NULL && strstr(names, barred) != NULL;
}

bool declared_as(const SourceColumn *column, const char *names)
{
    return is_among(column->declared, names);
}

static void append_quoted(GString *sql, char open, char close, const char *text)
{
    g_string_append_c(sql, open);
    for (; *text != '\0'; text++) {
        if (*text == close)
            g_string_append_c(sql, close);
        g_string_append_c(sql, *text);
    }
    g_string_append_c(sql, close);
}

void odbc_append_text(GString *sql, const char *text)
{
    append_quoted(sql, '\'', '\'', text);
}

void odbc_append_name(const OdbcSource *odbc, GString *sql, const char *name)
{
    const char *quotes = odbc->dialect->quotes;
    char standard = link_facts(odbc->link)->quote[0] == '`' ? '`' : '"';
    if (quotes != NULL)
        append_quoted(sql, quotes[0], quotes[1], name);
    else
        append_quoted(sql, standard, standard, name);
}

void odbc_append_table(const OdbcSource *odbc, GString *sql, const SourceTable *table)
{
    if (*table->schema != '\0') {
        odbc_append_name(odbc, sql, table->schema);
        g_string_append_c(sql, '.');
    }
    odbc_append_name(odbc, sql, table->name);
}

void odbc_append_standard_value(GString *sql, const SourceColumn *column, const char *value)
{
    TypeKind kind = column->column.type.kind;
    bool is_number = kind >= TYPE_SMALLINT && kind <= TYPE_NUMERIC;
    if (is_number && *value != '\0' && value[strspn(value, "0123456789+-.e")] == '\0') {
        g_string_append(sql, value);
        return;
    }
    g_string_append(sql, kind == TYPE_BINARY ? "X" : "");
    odbc_append_text(sql, value);
}

static void append_escaped_value(GString *sql, const SourceColumn *column, const char *value)
{
    TypeKind kind = column->column.type.kind;
    bool escaped = kind == TYPE_DATE || kind == TYPE_TIMESTAMP;
    g_string_append(sql, !escaped ? "" : strlen(value) > strlen("YYYY-MM-DD") ? "{ts " : "{d ");
    odbc_append_standard_value(sql, column, value);
    g_string_append(sql, escaped ? "}" : "");
}

static const char *comparer_of(const OdbcSource *odbc, const SourceColumn *column)
{
    return odbc->dialect->comparer == NULL ? NULL : odbc->dialect->comparer(column);
}

static void append_name(Source *source, GString *sql, const SourceColumn *column)
{
    const OdbcSource *odbc = (OdbcSource *)source;
    const char *comparer = comparer_of(odbc, column);
    if (comparer != NULL)
        g_string_append_printf(sql, "%s(", comparer);
    odbc_append_name(odbc, sql, column->column.name);
    g_string_append(sql, comparer != NULL ? ")" : "");
}

static void append_value(Source *source, GString *sql, const SourceColumn *column,
                         const char *value)
{
    const OdbcSource *odbc = (OdbcSource *)source;
    const char *comparer = comparer_of(odbc, column);
    if (comparer != NULL)
        g_string_append_printf(sql, "%s(", comparer);
    (odbc->dialect->append_value != NULL ? odbc->dialect->append_value
                                         : append_escaped_value)(sql, column, value);
    g_string_append(sql, comparer != NULL ? ")" : "");
}

bool odbc_execute_all(OdbcSource *odbc, const char *const *statements, Error *err)
{
    for (; statements != NULL && *statements != NULL; statements++)
        if (!link_execute(odbc->link, *statements, err))
            return false;
    return true;
}

static bool begin(Source *source, Error *err)
{
    OdbcSource *odbc = (OdbcSource *)source;
    const Dialect *dialect = odbc->dialect;
    source->unsteady = dialect->begin == NULL;
    if (dialect->begin != NULL && !dialect->begin(odbc, err))
        return error_context(err, "could not start a snapshot on the source");
    source->snapshot_time = g_get_real_time();
    if (dialect->clock_sql == NULL)
        return true;
    g_autoptr(Block) clock = link_query(odbc->link, dialect->clock_sql, err);
    return clock != NULL && (clock_parse(block_text(clock, 0, 0), &source->snapshot_time) ||
                             error_set(err, ERROR_FAILED, "cannot read the source's clock"));
}

static bool end(Source *source, Error *err)
{
    OdbcSource *odbc = (OdbcSource *)source;
    courtesy_reset(&odbc->courtesy);
    if (source->unsteady || odbc_execute_all(odbc, odbc->dialect->end, err))
        return true;
    /* The source has rolled the transaction back. */
    if (err->kind == ERROR_FAILED)
        err->kind = ERROR_TRANSIENT;
    return error_context(err, "the snapshot was lost");
}

static bool read_rows(Source *source, const Selection *selection, Sink *sink, Error *err)
{
    OdbcSource *odbc = (OdbcSource *)source;
    g_autoptr(Reading) reading = reading_new(odbc, selection);
    bool has_own_way = odbc->dialect->read != NULL && !selection->highest;
    bool read = courtesy_check(reading, err) &&
                (has_own_way ? odbc->dialect->read : reading_run)(reading, sink, err);
    courtesy_after_read(odbc);
    return read;
}

static bool run_hook(Source *source, const char *key, char *const *statements, Error *err)
{
    return odbc_execute_all((OdbcSource *)source, (const char *const *)statements, err) ||
           error_context(err, "source.%s failed", key);
}

static bool open_transactions(Source *source, char ***names, Error *err)
{
    OdbcSource *odbc = (OdbcSource *)source;
    return odbc->dialect->open_transactions == NULL ||
           odbc->dialect->open_transactions(odbc, names, err);
}

static bool horizon(Source *source, const SourceColumn *column, char **value, Error *err)
{
    OdbcSource *odbc = (OdbcSource *)source;
    return odbc->dialect->horizon == NULL || odbc->dialect->horizon(odbc, column, value, err);
}

static void odbc_free(Source *source)
{
    OdbcSource *odbc = (OdbcSource *)source;
    courtesy_reset(&odbc->courtesy);
    link_close(odbc->link);
    g_free(odbc->home);
    g_free(odbc);
}

static const SourceOps odbc_ops = {
    .describe = odbc_describe,
    .begin = begin,
    .end = end,
    .read = read_rows,
    .run_hook = run_hook,
    .free = odbc_free,
    .append_name = append_name,
    .append_value = append_value,
    .open_transactions = open_transactions,
    .horizon = horizon,
};

static const Dialect *dialect_of(const char *product)
{
    static const Dialect *const known[] = {&sqlite_dialect, &mariadb_dialect, &mysql_dialect,
                                           &sqlserver_dialect};
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (g_regex_match_simple(known[i]->product, product, G_REGEX_CASELESS | G_REGEX_RAW, 0))
            return known[i];
    return &standard_dialect;
}

static bool set_up(OdbcSource *odbc, Error *err)
{
    const Dialect *dialect = odbc->dialect;
    link_facts(odbc->link)->wide = !dialect->speaks_utf8;
    if (!odbc_execute_all(odbc, dialect->setup, err))
        return false;
    g_autoptr(Block) home = NULL;
    if (dialect->home_sql != NULL &&
        (home = link_query(odbc->link, dialect->home_sql, err)) == NULL)
        return false;
    const char *name = home == NULL ? NULL : block_text(home, 0, 0);
    odbc->home = g_strdup(name == NULL ? "" : name);
    odbc->source.default_schema = dialect->has_databases ? "" : odbc->home;
    return true;
}

Source *odbc_source_open(const Config *config, Error *err)
{
    Link *link = odbc_connect(&config->source.database, err);
    if (link == NULL)
        return NULL;
    OdbcSource *odbc = g_new(OdbcSource, 1);
    *odbc = (OdbcSource){.source = {.ops = &odbc_ops, .config = config, .kind = SOURCE_ODBC},
                         .link = link,
                         .dialect = dialect_of(link_facts(link)->product)};
    if (set_up(odbc, err))
        return &odbc->source;
    error_context(err, "could not set up the connection to the source");
    odbc_free(&odbc->source);
    return NULL;
}
