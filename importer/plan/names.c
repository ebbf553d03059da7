#include "importer/plan/names.h"

#include "importer/targets/target.h"

#define RENAME_TABLE "Give the table another name with `as`, or another schema with target.schema."

static size_t longest_name(Engine engine)
{
    return engine == ENGINE_REDSHIFT ? 127 : 63;
}

const char *names_dropped(Plan *plan, const char *name, unsigned n)
{
    const char *end = name;
    while (*end != '\0' && end - name < 45)
        end = g_utf8_next_char(end);
    return plan_text(plan, "%.*s_dropped_%u", (int)(end - name), name, n);
}

static bool is_reserved_schema(Engine engine, const char *schema)
{
    static const char *const on_redshift[] = {"catalog_history", "sys", NULL};
    g_autofree char *lower = g_ascii_strdown(schema, -1);
    return strcmp(lower, OWN_SCHEMA) == 0 || strcmp(lower, "information_schema") == 0 ||
           g_str_has_prefix(lower, "pg_") ||
           (engine == ENGINE_REDSHIFT && g_strv_contains(on_redshift, lower));
}

bool names_check_table(Engine engine, const char *schema, const char *name, Error *err)
{
    if (is_reserved_schema(engine, schema))
        error_set(err, ERROR_USAGE, "schema \"%s\" is reserved for redferry or the system", schema);
    else if (MAX(strlen(schema), strlen(name)) > longest_name(engine))
        error_set(err, ERROR_USAGE, "its name is longer than the target's %zu bytes",
                  longest_name(engine));
    else if (engine == ENGINE_REDSHIFT && *name == '#')
        error_set(err, ERROR_USAGE, "Redshift takes a name that begins with # for a temporary one");
    else
        return true;
    return error_hint(err, RENAME_TABLE);
}

static bool is_forbidden_column(Engine engine, const Shape *shape, const char *name)
{
    static const char *const system[] = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid", NULL};
    static const char *const on_redshift[] = {"oid", "insertxid", "deletexid", NULL};
    static const char *const history[] = {VALID_FROM, VALID_TO, NULL};
    return g_strv_contains(system, name) || g_str_has_prefix(name, "_redferry_") ||
           (engine == ENGINE_REDSHIFT && g_strv_contains(on_redshift, name)) ||
           (shape->keep == KEEP_DELETED && strcmp(name, DELETED_AT) == 0) ||
           (shape->keep == KEEP_HISTORY && g_strv_contains(history, name));
}

bool names_check_columns(Plan *plan, const Shape *shape, Error *err)
{
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < shape->column_count; i++) {
        const char *name = shape->columns[i].name;
        const char *stored = plan_fold(plan, name);
        const char *other = g_hash_table_lookup(taken, stored);
        g_hash_table_insert(taken, (char *)stored, (char *)name);
        if (other != NULL)
            error_set(err, ERROR_USAGE,
                      "columns \"%s\" and \"%s\" have the same name on Redshift, which folds case",
                      other, name);
        else if (strlen(name) > longest_name(plan->engine))
            error_set(err, ERROR_USAGE, "column name \"%s\" is longer than the target's %zu bytes",
                      name, longest_name(plan->engine));
        else if (is_forbidden_column(plan->engine, shape, stored))
            error_set(err, ERROR_USAGE, "column name \"%s\" is reserved on the target", name);
        else
            continue;
        return error_hint(err, "Rename the column on the source or in a `query`, or leave it out "
                               "with `exclude_columns`. Then run `redferry-import recover --yes`.");
    }
    return true;
}
