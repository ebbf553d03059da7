#include "importer/targets/catalog.h"

#include "common/db/quote.h"

/* Both queries begin with the same fields. */
enum { SCHEMA, TABLE, NAME, TYPE, NOT_NULL, HAS_DEFAULT, KIND, OWN_FIELDS };
enum {
    PG_GENERATED = OWN_FIELDS,
    PG_PRIMARY_KEY,
    PG_LINKED,
    PG_CASCADES,
    PG_OWN_KEY,
    PG_IN_KEY,
    PG_HAS_VIEWS,
    PG_SOLE_KEY,
    PG_NUMBERED,
    PG_HAS_TRIGGERS
};
enum { RS_DEFAULT = OWN_FIELDS, RS_DISTKEY, RS_SORTKEY, RS_ENCODING, RS_NUMBER, RS_PRIMARY_KEY };

/* Each has a %s for the condition on the names. */
static const char postgres_query[] =
    "WITH t AS MATERIALIZED (SELECT c.oid, c.relkind, n.nspname, c.relname,"
    "  c.relhastriggers OR c.relhassubclass AS has_triggers,"
    "  (SELECT conname FROM pg_catalog.pg_constraint"
    "   WHERE conrelid = c.oid AND contype = 'p') AS primary_key,"
    "  c.relhastriggers AND EXISTS (SELECT FROM pg_catalog.pg_constraint"
    "   WHERE contype = 'f' AND c.oid IN (conrelid, confrelid)) AS linked,"
    "  c.relhastriggers AND EXISTS (SELECT FROM pg_catalog.pg_constraint"
    "   WHERE confrelid = c.oid AND confdeltype IN ('c', 'n', 'd')) AS cascades,"
    "  (SELECT min(k.relname) FROM pg_catalog.pg_index JOIN pg_catalog.pg_class k"
    "   ON k.oid = indexrelid WHERE indrelid = c.oid"
    "   AND starts_with(k.relname, '" OWN_KEY_PREFIX "')) AS own_key,"
    "  EXISTS (SELECT FROM pg_catalog.pg_depend WHERE refobjid = c.oid"
    "   AND refclassid = 'pg_class'::regclass AND classid = 'pg_rewrite'::regclass) AS has_views,"
    "  (SELECT bool_and(indisprimary AND indimmediate) FROM pg_catalog.pg_index"
    "   WHERE indrelid = c.oid AND (indisunique OR indisexclusion)) AND NOT c.relhasrules AS "
    "sole_key"
    "  FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace"
    "  WHERE %s)"
    " SELECT t.nspname, t.relname, a.attname, (WITH RECURSIVE base(type, modifier, depth) AS ("
    "   SELECT a.atttypid, a.atttypmod, 0 UNION ALL SELECT typbasetype, typtypmod, depth + 1"
    "   FROM base JOIN pg_catalog.pg_type d ON d.oid = base.type WHERE typtype = 'd')"
    "  SELECT pg_catalog.format_type(type, modifier) FROM base ORDER BY depth DESC LIMIT 1),"
    " a.attnotnull, a.atthasdef OR a.attidentity <> '', t.relkind, a.attgenerated <> '',"
    " t.primary_key, t.linked, t.cascades, t.own_key,"
    " EXISTS (SELECT FROM pg_catalog.pg_constraint"
    "  WHERE conrelid = t.oid AND contype = 'p' AND a.attnum = ANY (conkey)),"
    " t.has_views, t.sole_key, a.attidentity = 'a', t.has_triggers"
    " FROM t LEFT JOIN pg_catalog.pg_attribute a"
    " ON a.attrelid = t.oid AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum";

static const char redshift_query[] =
    "SELECT n.nspname, c.relname, a.attname, format_type(a.atttypid, a.atttypmod), a.attnotnull, "
    "d.adsrc IS NOT NULL,"
    " c.relkind, d.adsrc, a.attisdistkey, a.attsortkeyord,"
    " format_encoding(a.attencodingtype::integer), a.attnum, k.conkey"
    " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
    " JOIN pg_attribute a ON a.attrelid = c.oid"
    " LEFT JOIN pg_attrdef d ON d.adrelid = c.oid AND d.adnum = a.attnum"
    " LEFT JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'"
    " WHERE %s AND a.attnum > 0 AND NOT a.attisdropped"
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

static void read_table(Engine engine, const PGresult *result, int row, Table *table)
{
    table->exists = true;
    table->is_view = strchr("rp", *PQgetvalue(result, row, KIND)) == NULL;
    table->found_in = g_strdup(table->schema);
    table->found_as = g_strdup(table->name);
    if (engine == ENGINE_REDSHIFT)
        return;
    table->own_key = g_strdup(db_text(result, row, PG_OWN_KEY));
    table->primary_key = g_strdup(db_text(result, row, PG_PRIMARY_KEY));
    table->has_views = db_bool(result, row, PG_HAS_VIEWS);
    table->has_triggers = db_bool(result, row, PG_HAS_TRIGGERS);
    table->sole_key = db_bool(result, row, PG_SOLE_KEY);
    table->linked = db_bool(result, row, PG_LINKED);
    table->cascades = db_bool(result, row, PG_CASCADES);
}

static void read_column(Engine engine, const PGresult *result, int row, Table *table)
{
    TableColumn *column = table_add_column(table, engine, PQgetvalue(result, row, NAME),
                                           PQgetvalue(result, row, TYPE));
    column->not_null = db_bool(result, row, NOT_NULL);
    column->has_default = db_bool(result, row, HAS_DEFAULT);
    if (engine == ENGINE_REDSHIFT) {
        read_redshift_column(result, row, column);
    } else {
        column->computed = db_bool(result, row, PG_GENERATED);
        column->in_key = db_bool(result, row, PG_IN_KEY);
        column->numbered = db_bool(result, row, PG_NUMBERED);
    }
}

/* It may match a few tables too many. */
static char *name_condition(Engine engine, GHashTable *tables)
{
    g_autoptr(GString) schemas = g_string_new(NULL);
    g_autoptr(GString) names = g_string_new(NULL);
    g_autoptr(GList) all = g_hash_table_get_values(tables);
    for (const GList *item = all; item != NULL; item = item->next) {
        const Table *table = item->data;
        sql_append_literal(g_string_append(schemas, item == all ? "" : ", "), engine,
                           table->schema);
        sql_append_literal(g_string_append(names, item == all ? "" : ", "), engine, table->name);
    }
    return g_strdup_printf("n.nspname IN (%s) AND c.relname IN (%s)", schemas->str, names->str);
}

bool catalog_describe(Db *db, GHashTable *tables, Error *err)
{
    g_autofree char *condition = name_condition(db->engine, tables);
    g_autofree char *sql =
        g_strdup_printf(db->engine == ENGINE_REDSHIFT ? redshift_query : postgres_query, condition);
    g_autoptr(PGresult) result = db_query(db, sql, err);
    for (int row = 0; result != NULL && row < PQntuples(result); row++) {
        g_autofree char *name =
            sql_table(PQgetvalue(result, row, SCHEMA), PQgetvalue(result, row, TABLE));
        Table *table = g_hash_table_lookup(tables, name);
        if (table != NULL && !table->exists)
            read_table(db->engine, result, row, table);
        if (table != NULL && !PQgetisnull(result, row, NAME))
            read_column(db->engine, result, row, table);
    }
    return result != NULL;
}
