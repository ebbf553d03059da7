#include "exporter/follow/eligibility.h"

#include "common/db/quote.h"

#define OTHER_MODES "give it another mode (\"full\", \"hash\", \"timestamp\" or \"version\")"

bool rule_follows_rows(const TableRule *rule)
{
    return (rule->operations & (OPERATION_UPDATE | OPERATION_DELETE)) != 0;
}

static bool identity_holds(const Heap *heap, const char *column)
{
    return heap->identity == 'f' ||
           (heap->identity_columns != NULL &&
            g_strv_contains((const char *const *)heap->identity_columns, column));
}

/* From 18, a generated column in the identity must be published, which a virtual one cannot be. */
static bool heap_has_identity(const SourceTable *table, const Heap *heap, int server_version)
{
    for (const SourceColumn *c = table->columns; c < table->columns + table->column_count; c++)
        if (server_version >= 180000 && c->is_virtual && identity_holds(heap, c->column.name))
            return false;
    return heap->identity == 'f' || heap->identity_columns != NULL;
}

bool table_has_identity(const SourceTable *table, int server_version)
{
    for (guint i = 0; i < table->heaps->len; i++)
        if (!heap_has_identity(table, &g_array_index(table->heaps, Heap, i), server_version))
            return false;
    return true;
}

static bool check_logged(const SourceTable *table, Error *err)
{
    if (table->is_view) {
        error_set(err, ERROR_USAGE, "only a table's changes are in the log, and it is none");
        return error_hint(err, "Remove mode = \"cdc\", or " OTHER_MODES ".");
    }
    for (guint i = 0; i < table->heaps->len; i++) {
        const Heap *heap = &g_array_index(table->heaps, Heap, i);
        if (heap->kind == 'r' && heap->persistence == 'p')
            continue;
        error_set(err, ERROR_USAGE, "%s is %s, so its changes are not in the log", heap->name,
                  heap->kind == 'r' ? "unlogged" : "a foreign table");
        return error_hint(err, "Leave the table out with skip = true, or " OTHER_MODES ".");
    }
    return true;
}

static bool heap_identifies_rows(const TablePlan *plan, const Heap *heap)
{
    const Shape *shape = plan->shape;
    for (size_t i = 0; i < shape->key_count; i++)
        if (!identity_holds(heap, shape->columns[shape->key[i]].name))
            return false;
    return shape->key_count > 0 || heap->identity == 'f';
}

static bool check_identity(const TablePlan *plan, int server_version, Error *err)
{
    const SourceTable *table = plan->table;
    g_autoptr(GString) fixes = g_string_new(NULL);
    bool unsafe = false;
    for (guint i = 0; rule_follows_rows(&table->rule) && i < table->heaps->len; i++) {
        const Heap *heap = &g_array_index(table->heaps, Heap, i);
        bool has_identity = heap_has_identity(table, heap, server_version);
        if (has_identity && heap_identifies_rows(plan, heap))
            continue;
        unsafe |= !has_identity;
        g_autofree char *name = sql_table(heap->schema, heap->name);
        if (heap->identity != 'f' && fixes->len < 500)
            g_string_append_printf(fixes, "ALTER TABLE %s REPLICA IDENTITY FULL; ", name);
    }
    if (!unsafe && fixes->len == 0)
        return true;
    error_set(err, ERROR_USAGE,
              unsafe ? "it has no usable replica identity, so publishing it would make the "
                       "application's updates and deletes fail"
                     : "its replica identity is not its key among the exported columns, so the log "
                       "does not say which row changed");
    return error_hint(err,
                      "%s%s%s a primary key that is exported and neither deferrable nor "
                      "generated, or set operations = [\"insert\"], or " OTHER_MODES ".",
                      fixes->len > 0 ? "Run: " : "", fixes->str,
                      fixes->len > 0 ? "or give it" : "Give it");
}

static bool check_numbers(const TablePlan *plan, Error *err)
{
    const SourceTable *table = plan->table;
    for (const SourceColumn *c = table->columns; c < table->columns + table->column_count; c++) {
        TypeKind kind = c->column.type.kind;
        bool is_read = table->rule.where != NULL || shape_find(plan->shape, c->column.name) >= 0;
        if (!is_read || c->is_money ||
            (kind != TYPE_REAL && kind != TYPE_DOUBLE && kind != TYPE_NUMERIC))
            continue;
        error_set(err, ERROR_USAGE,
                  "wal2json before 2.6 would send NaN or an infinity in column "
                  "\"%s\" as NULL",
                  c->column.name);
        return error_hint(err, "Upgrade wal2json, or use source.plugin = \"pgoutput\".");
    }
    return true;
}

void eligibility_check(TablePlan *plan, const Capture *capture)
{
    Error problem;
    if (plan->problem != NULL || (check_logged(plan->table, &problem) &&
                                  check_identity(plan, capture->server_version, &problem) &&
                                  (capture->plugin != PLUGIN_WAL2JSON || capture->exact_numbers ||
                                   check_numbers(plan, &problem))))
        return;
    *plan_refuse(plan) = problem;
    error_context(plan->problem, "cannot follow table %s", plan->source_label);
}

char *eligibility_notice(const TablePlan *plan)
{
    const SourceTable *table = plan->table;
    g_autoptr(GString) names = g_string_new(NULL);
    for (const SourceColumn *c = table->columns; c < table->columns + table->column_count; c++)
        if (c->generated && rule_exposure(&table->rule, c->column.name) != EXPOSURE_NONE)
            g_string_append_printf(names, "%s\"%s\"", names->len > 0 ? ", " : "", c->column.name);
    return names->len == 0 ? NULL
                           : g_strdup_printf("table %s goes without its generated columns (%s), "
                                             "which the log lacks; every other mode carries them",
                                             plan->source_label, names->str);
}
