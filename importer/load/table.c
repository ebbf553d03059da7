#include "importer/load/table.h"

#include "common/base/nearest.h"
#include "common/batch/shape.h"
#include "common/config/pattern.h"

#include <string.h>

#define LONGEST_NAME 1024

static char *loose_name(const char *name)
{
    g_autofree char *valid = g_utf8_make_valid(name, (gssize)strnlen(name, LONGEST_NAME));
    g_autofree char *normal = g_utf8_normalize(valid, -1, G_NORMALIZE_ALL_COMPOSE);
    return g_strdelimit(g_strstrip(g_utf8_casefold(normal, -1)), " -", '_');
}

/* A shell drops the quotes around a name with capitals, so its exact spelling counts as well. */
static Table *search_tables(Target *target, const char *typed, const char *schema,
                            const Table *absent, Error *err)
{
    g_autoptr(PGresult) tables = db_query(
        target->db,
        "SELECT n.nspname, c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
        " WHERE c.relkind IN ('r', 'p') AND n.nspname NOT IN ('pg_catalog', 'information_schema')",
        err);
    if (tables == NULL)
        return NULL;
    g_autofree char *wanted = table_label(absent->schema, absent->name);
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    Nearest nearest = {.typed = wanted};
    for (int row = 0; row < PQntuples(tables); row++) {
        const char *in = db_text(tables, row, 0);
        const char *name = db_text(tables, row, 1);
        if (table_pattern_matches(typed, schema, in, name))
            return target_table(target, in, name, err);
        g_ptr_array_add(labels, table_label(in, name));
        nearest_offer(&nearest, labels->pdata[row]);
    }
    error_set(err, ERROR_USAGE, "table %s does not exist on the target", wanted);
    if (nearest.best != NULL)
        error_detail(err, "The nearest name is %s.", nearest.best);
    error_hint(err, "Create it first: its column types decide how the values are read.");
    return NULL;
}

static Table *find_table(Target *target, const char *typed, Error *err)
{
    g_autofree char *given_schema = NULL;
    g_autofree char *given_name = NULL;
    if (!table_pattern_parse(typed, &given_schema, &given_name, err))
        return NULL;
    if (given_name == NULL) {
        error_set(err, ERROR_USAGE, "--table names one table, and takes no wildcard");
        return NULL;
    }
    const char *usual = target->config->target.schema;
    usual = usual != NULL ? usual : target->default_schema;
    g_autofree char *schema = target_fold(target, given_schema != NULL ? given_schema : usual);
    g_autofree char *name = target_fold(target, given_name);
    Table *table = target_table(target, schema, name, err);
    return table == NULL || table->exists ? table
                                          : search_tables(target, typed, schema, table, err);
}

LoadTable *load_table_open(Target *target, const char *name, Error *err)
{
    Table *found = find_table(target, name, err);
    if (found == NULL)
        return NULL;
    g_autoptr(LoadTable) table = g_new(LoadTable, 1);
    *table = (LoadTable){
        .engine = target->engine,
        .money_scale = target->db->money_scale,
        .table = found,
        .label = table_label(found->schema, found->name),
        .columns = (TableColumn **)found->columns->pdata,
        .column_count = found->columns->len,
        .by_loose_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };
    if (found->is_view || table->column_count == 0) {
        error_set(err, ERROR_USAGE, "cannot load into %s, which %s", table->label,
                  found->is_view ? "is not a table" : "has no columns");
        return NULL;
    }
    for (size_t i = 0; i < table->column_count; i++) {
        char *loose = loose_name(table->columns[i]->name);
        bool shared = g_hash_table_contains(table->by_loose_name, loose);
        g_hash_table_insert(table->by_loose_name, loose, shared ? NULL : &table->columns[i]);
    }
    return g_steal_pointer(&table);
}

void load_table_free(LoadTable *table)
{
    g_hash_table_unref(table->by_loose_name);
    g_free(table->label);
    g_free(table);
}

int load_table_match(const LoadTable *table, char *const *ignored, const char *name)
{
    g_autofree char *loose = loose_name(name);
    for (; ignored != NULL && *ignored != NULL; ignored++) {
        g_autofree char *other = loose_name(*ignored);
        if (strcmp(loose, other) == 0)
            return COLUMN_IGNORED;
    }
    TableColumn **only = g_hash_table_lookup(table->by_loose_name, loose);
    if (only != NULL)
        return (int)(only - table->columns);
    const TableColumn *exact = table_column(table->table, name);
    guint index = 0;
    return exact != NULL && g_ptr_array_find(table->table->columns, exact, &index) ? (int)index
                                                                                   : COLUMN_UNKNOWN;
}

bool load_table_unknown(const LoadTable *table, const char *name, ErrorKind kind, Error *err)
{
    Nearest nearest = {.typed = name};
    for (size_t i = 0; i < table->column_count; i++)
        nearest_offer(&nearest, table->columns[i]->name);
    return error_set(err, kind, "table %s has no column \"%.100s\"; the nearest is \"%s\"",
                     table->label, name, nearest.best);
}
