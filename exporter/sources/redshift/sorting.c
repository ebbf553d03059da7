/*
 * Decides how each row leaves. Most go by UNLOAD. The awkward ones, which it would change or COPY
 * refuse, come through the connection. UNLOAD also writes a NULL SUPER as JSON's null, so the rows
 * are sorted into kinds by which SUPER columns are NULL, and each kind has an UNLOAD of its own.
 */
#include "exporter/sources/redshift/redshift.h"

#include "common/base/log.h"
#include "common/batch/fit.h"
#include "common/db/quote.h"
#include "exporter/sources/redshift/values.h"

#include <inttypes.h>
#include <string.h>

#define AWKWARD "awkward"
/* The rows of rarer kinds are treated as awkward. */
#define MOST_UNLOADS 16
/* With quotes doubled, or as hex, a value may take twice its bytes. */
#define MOST_ROW_BYTES (REDSHIFT_MAX_ROW / 2 - 65536)

typedef struct {
    Source *source;
    const Selection *selection;
    Store *store;
    StagingArea *area;
    Step *step;
} Departure;

typedef struct {
    Sink sink;
    Stager *stager;
} StagerSink;

static void append_long_rows(GString *tests, const Selection *selection)
{
    g_autoptr(GString) sum = g_string_new("0");
    int64_t most = 0;
    for (size_t i = 0; i < selection->column_count; i++) {
        const Column *column = &selected_column(selection, i)->column;
        if (!values_are_strings(&column->type) && column->type.kind != TYPE_BINARY)
            continue;
        most += type_on_redshift(&column->type).size;
        g_autofree char *name = sql_name(column->name);
        g_string_append_printf(sum, " + COALESCE(OCTET_LENGTH(%s), 0)", name);
    }
    if (most > MOST_ROW_BYTES)
        g_string_append_printf(tests, " WHEN %s > %d THEN '" AWKWARD "'", sum->str, MOST_ROW_BYTES);
}

/* SQL for a row's kind: AWKWARD, or "k" and a digit for each SUPER. NULL if all rows are alike. */
static char *kind_expression(const Selection *selection)
{
    g_autoptr(GString) tests = g_string_new(NULL), nulls = g_string_new(NULL);
    for (size_t i = 0; i < selection->column_count; i++) {
        const Column *column = &selected_column(selection, i)->column;
        g_autofree char *name = sql_name(column->name);
        values_append_awkward(tests, &column->type, name, selection->column_count == 1,
                              "'" AWKWARD "'");
        if (column->type.kind == TYPE_JSON)
            g_string_append_printf(nulls, " || CASE WHEN %s IS NULL THEN '1' ELSE '0' END", name);
    }
    append_long_rows(tests, selection);
    if (tests->len > 0)
        return g_strdup_printf("(CASE%s ELSE 'k'%s END)", tests->str, nulls->str);
    return nulls->len > 0 ? g_strdup_printf("('k'%s)", nulls->str) : NULL;
}

static char *both(const char *condition, const char *test)
{
    if (condition == NULL || test == NULL)
        return g_strdup(condition == NULL ? test : condition);
    return g_strdup_printf("(%s) AND %s", condition, test);
}

static bool unload_kind(const Departure *departure, const char *kind, const char *test, Error *err)
{
    Selection selection = *departure->selection;
    g_autofree char *condition = both(selection.condition, test);
    selection.condition = condition;
    g_autoptr(GString) sql = g_string_new("SELECT ");
    for (size_t i = 0; i < selection.column_count; i++) {
        const Column *column = &selected_column(&selection, i)->column;
        g_autofree char *name = sql_name(column->name);
        g_string_append(sql, i > 0 ? ", " : "");
        if (column->type.kind == TYPE_JSON && *++kind == '1')
            g_string_append(sql, "CAST(NULL AS VARCHAR)");
        else
            values_append_unloaded(sql, &column->type, name);
        g_string_append_printf(sql, " AS redferry_%zu", i);
    }
    redshift_append_from(sql, &selection);
    g_autofree char *folder = staging_new_folder(departure->area);
    return redshift_unload_query(departure->source, sql->str, departure->store, folder,
                                 departure->step, err);
}

static bool stage_row(Sink *sink, const Cell *cells, Error *err)
{
    return stager_write(((StagerSink *)sink)->stager, cells, err);
}

static bool fetch(const Departure *departure, const char *test, Error *err)
{
    Selection selection = *departure->selection;
    g_autofree char *condition = both(selection.condition, test);
    selection.condition = condition;
    g_autoptr(Stager) stager = stager_new(departure->area, departure->step);
    StagerSink sink = {{.row = stage_row}, stager};
    return redshift_read(departure->source, &selection, &sink.sink, err) &&
           stager_finish(stager, err);
}

static PGresult *count_kinds(const Departure *departure, const char *kind, Error *err)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    g_string_printf(sql, "SELECT kind, COUNT(*), SUM(COUNT(*)) OVER () FROM (SELECT %s AS kind",
                    kind);
    redshift_append_from(sql, departure->selection);
    g_string_append_printf(sql, ") AS kinds GROUP BY kind ORDER BY 2 DESC LIMIT %d", MOST_UNLOADS);
    return db_query(redshift_db(departure->source), sql->str, err);
}

static bool send_kinds(const Departure *departure, const char *expression, Error *err)
{
    g_autoptr(PGresult) kinds = count_kinds(departure, expression, err);
    if (kinds == NULL || PQntuples(kinds) == 0)
        return kinds != NULL;
    int64_t total = db_int(kinds, 0, 2), left = total, before = step_rows(departure->step);
    bool alike = PQntuples(kinds) == 1;
    g_autoptr(GString) others = g_string_new(NULL);
    g_string_printf(others, "%s NOT IN (''", expression);
    for (int row = 0; row < PQntuples(kinds); row++) {
        const char *kind = PQgetvalue(kinds, row, 0);
        if (strcmp(kind, AWKWARD) == 0)
            continue;
        g_autofree char *test = g_strdup_printf("%s = '%s'", expression, kind);
        if (!unload_kind(departure, kind, alike ? NULL : test, err))
            return false;
        g_string_append_printf(others, ", '%s'", kind);
        left -= db_int(kinds, row, 1);
    }
    g_string_append_c(others, ')');
    if (left > 0) {
        log_info("reading %" PRId64 " rows of table %s through the connection, since UNLOAD cannot "
                 "carry them unchanged",
                 left, departure->selection->table->name);
        if (!fetch(departure, alike ? NULL : others->str, err))
            return false;
    }
    return alike || step_rows(departure->step) - before == total || redshift_refuse_unsteady(err);
}

bool redshift_refuse_unsteady(Error *err)
{
    error_set(err, ERROR_USAGE, "it gave other rows when it was read again in the same snapshot");
    return error_hint(err, "If it is a query or view that picks rows at random, or has LIMIT "
                           "without ORDER BY, store its result with source.before_sql.");
}

/* Only the stager can tell whether a value fits a narrower type. */
static bool narrows(const Shape *shape)
{
    for (const Column *c = shape->columns; c < shape->columns + shape->column_count; c++)
        if (c->has_override && !type_widens(&c->type, &c->override))
            return true;
    return false;
}

bool redshift_unload(Source *source, const Selection *selection, Store *store, StagingArea *area,
                     Step *step, Error *err)
{
    Departure departure = {source, selection, store, area, step};
    g_free(step->null_marker);
    step->null_marker = g_strdup(staging_null_marker(area));
    if (narrows(step->shape))
        return fetch(&departure, NULL, err);
    g_autofree char *expression = kind_expression(selection);
    return expression != NULL ? send_kinds(&departure, expression, err)
                              : unload_kind(&departure, "k", NULL, err);
}
