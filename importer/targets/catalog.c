#include "importer/targets/catalog.h"

/* Both queries begin with the same fields. */
enum { NAME, TYPE, NOT_NULL, HAS_DEFAULT, KIND, OWN_FIELDS };
enum { PG_GENERATED = OWN_FIELDS, PG_PRIMARY_KEY, PG_LINKED, PG_CASCADES, PG_OWN_KEY, PG_IN_KEY };
enum {
    RS_DEFAULT = OWN_FIELDS,
    RS_DISTKEY,
    RS_SORTKEY,
    RS_ENCODING,
    RS_NUMBER,
    RS_PRIMARY_KEY,
    RS_GRANTS
};

static const char postgres_query[] =
    "WITH t AS MATERIALIZED (SELECT c.oid, c.relkind,"
    "  (SELECT conname FROM pg_catalog.pg_constraint"
    "   WHERE conrelid = c.oid AND contype = 'p') AS primary_key,"
    "  c.relhastriggers AND EXISTS (SELECT FROM pg_catalog.pg_constraint"
    "   WHERE contype = 'f' AND c.oid IN (conrelid, confrelid)) AS linked,"
    "  c.relhastriggers AND EXISTS (SELECT FROM pg_catalog.pg_constraint"
    "   WHERE confrelid = c.oid AND confdeltype IN ('c', 'n', 'd')) AS cascades,"
    "  (SELECT min(k.relname) FROM pg_catalog.pg_index JOIN pg_catalog.pg_class k"
    "   ON k.oid = indexrelid WHERE indrelid = c.oid"
    "   AND starts_with(k.relname, '" OWN_KEY_PREFIX "')) AS own_key"
    "  FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace"
    "  WHERE n.nspname = $1 AND c.relname = $2)"
    " SELECT a.attname, (WITH RECURSIVE base(type, modifier, depth) AS ("
    "   SELECT a.atttypid, a.atttypmod, 0 UNION ALL SELECT typbasetype, typtypmod, depth + 1"
    "   FROM base JOIN pg_catalog.pg_type d ON d.oid = base.type WHERE typtype = 'd')"
    "  SELECT pg_catalog.format_type(type, modifier) FROM base ORDER BY depth DESC LIMIT 1),"
    " a.attnotnull, a.atthasdef OR a.attidentity <> '', t.relkind, a.attgenerated <> '',"
    " t.primary_key, t.linked, t.cascades, t.own_key,"
    " EXISTS (SELECT FROM pg_catalog.pg_constraint"
    "  WHERE conrelid = t.oid AND contype = 'p' AND a.attnum = ANY (conkey))"
    " FROM t LEFT JOIN pg_catalog.pg_attribute a"
    " ON a.attrelid = t.oid AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum";

static const char redshift_query[] =
    "SELECT a.attname, format_type(a.atttypid, a.atttypmod), a.attnotnull, d.adsrc IS NOT NULL,"
    " c.relkind, d.adsrc, a.attisdistkey, a.attsortkeyord,"
    " format_encoding(a.attencodingtype::integer), a.attnum, k.conkey,"
    " array_to_string(c.relacl, '\t')"
    " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
    " JOIN pg_attribute a ON a.attrelid = c.oid"
    " LEFT JOIN pg_attrdef d ON d.adrelid = c.oid AND d.adnum = a.attnum"
    " LEFT JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'"
    " WHERE n.nspname = $1 AND c.relname = $2 AND a.attnum > 0 AND NOT a.attisdropped"
    " ORDER BY a.attnum";

static void read_redshift_column(const PGresult *result, int row, TableColumn *column)
{
    g_auto(GStrv) key = g_strsplit_set(PQgetvalue(result, row, RS_PRIMARY_KEY), "{,}", -1);
    bool in_key = column->in_key =
        g_strv_contains((const char *const *)key, PQgetvalue(result, row, RS_NUMBER));
    column->computed = g_str_has_prefix(PQgetvalue(result, row, RS_DEFAULT), "\"identity\"(");
    column->pinned =
        in_key || db_bool(result, row, RS_DISTKEY) || db_int(result, row, RS_SORTKEY) != 0;
    column->rigid = in_key || column->has_default ||
                    table_encoding_is_rigid(PQgetvalue(result, row, RS_ENCODING));
}

bool catalog_describe(Db *db, Table *table, Error *err)
{
    bool redshift = db->engine == ENGINE_REDSHIFT;
    const char *const names[] = {table->schema, table->name};
    g_autoptr(PGresult) result =
        db_query_with(db, redshift ? redshift_query : postgres_query, names, 2, err);
    if (result == NULL || PQntuples(result) == 0)
        return result != NULL;
    table->exists = true;
    table->is_view = strchr("rp", *PQgetvalue(result, 0, KIND)) == NULL;
    if (redshift) {
        table->grants = g_strdup(db_text(result, 0, RS_GRANTS));
    } else {
        table->own_key = g_strdup(db_text(result, 0, PG_OWN_KEY));
        table->primary_key = g_strdup(db_text(result, 0, PG_PRIMARY_KEY));
        table->linked = db_bool(result, 0, PG_LINKED);
        table->cascades = db_bool(result, 0, PG_CASCADES);
    }
    for (int row = 0; row < PQntuples(result) && !PQgetisnull(result, row, NAME); row++) {
        TableColumn *column = table_add_column(table, db->engine, PQgetvalue(result, row, NAME),
                                               PQgetvalue(result, row, TYPE));
        column->not_null = db_bool(result, row, NOT_NULL);
        column->has_default = db_bool(result, row, HAS_DEFAULT);
        if (redshift) {
            read_redshift_column(result, row, column);
        } else {
            column->computed = db_bool(result, row, PG_GENERATED);
            column->in_key = db_bool(result, row, PG_IN_KEY);
        }
    }
    return true;
}
