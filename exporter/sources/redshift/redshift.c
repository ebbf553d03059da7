/* The connection and its snapshot. */
#include "exporter/sources/redshift/redshift.h"

#include "common/base/clock.h"
#include "common/db/quote.h"

static bool begin(Source *source, Error *err)
{
    Db *db = redshift_db(source);
    g_autoptr(PGresult) now =
        db_execute(db, "BEGIN", err) ? db_query(db, "SELECT SYSDATE", err) : NULL;
    return now != NULL && (clock_parse(PQgetvalue(now, 0, 0), &source->snapshot_time) ||
                           error_set(err, ERROR_FAILED, "cannot read the source's time, %s",
                                     PQgetvalue(now, 0, 0)));
}

static bool end(Source *source, Error *err)
{
    return db_execute(redshift_db(source), "ROLLBACK", err);
}

static bool run_hook(Source *source, const char *key, char *const *statements, Error *err)
{
    return db_run_hook(redshift_db(source), key, statements, err);
}

static void free_source(Source *source)
{
    db_free(redshift_db(source));
    g_free(source);
}

static void append_name(Source *source G_GNUC_UNUSED, GString *sql, const SourceColumn *column)
{
    sql_append_name(sql, column->column.name);
}

/* Uncast, a string would be compared with a number as text. */
static void append_value(Source *source G_GNUC_UNUSED, GString *sql, const SourceColumn *column,
                         const char *value)
{
    const Type *type = &column->column.type;
    if (type->kind == TYPE_NUMERIC && value[strspn(value, "-.0123456789")] == '\0') {
        g_string_append(sql, value);
        return;
    }
    g_string_append(sql, "CAST(");
    sql_append_literal(sql, ENGINE_REDSHIFT, value);
    g_string_append_printf(sql, " AS %s)", column->declared);
}

static const SourceOps redshift_ops = {
    .describe = redshift_describe,
    .begin = begin,
    .end = end,
    .read = redshift_read,
    .run_hook = run_hook,
    .free = free_source,
    .append_name = append_name,
    .append_value = append_value,
    .fingerprint = redshift_fingerprint,
    .unload = redshift_unload,
    .can_compare = redshift_can_compare,
    .compare = redshift_compare,
};

Source *redshift_source_new(const Config *config, Db *db, Error *err)
{
    RedshiftSource *redshift = g_new(RedshiftSource, 1);
    *redshift = (RedshiftSource){.source = {.ops = &redshift_ops,
                                            .config = config,
                                            .kind = SOURCE_REDSHIFT,
                                            .default_schema = "public"},
                                 .db = db};
    g_autoptr(Source) source = &redshift->source;
    return db_execute(db, "SET datestyle TO 'ISO'", err) &&
                   db_execute(db, "SET extra_float_digits TO 2", err)
               ? g_steal_pointer(&source)
               : NULL;
}
