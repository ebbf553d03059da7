#include "exporter/follow/drift.h"

#include "common/db/quote.h"

#include <string.h>

static const SourceColumn *key_column(const TablePlan *plan, size_t index)
{
    return &plan->table->columns[plan->columns[plan->shape->key[index]]];
}

static bool keeps_key(const TablePlan *earlier, const TablePlan *later)
{
    bool same = earlier->shape->key_count == later->shape->key_count;
    for (size_t i = 0; same && i < later->shape->key_count; i++)
        same = key_column(earlier, i)->number == key_column(later, i)->number;
    return same;
}

static bool keeps_parts(const char *earlier, const char *later)
{
    if (earlier == NULL || g_strcmp0(earlier, later) == 0)
        return true;
    g_auto(GStrv) old = g_strsplit(earlier, " ", 0);
    g_auto(GStrv) new = g_strsplit(later == NULL ? "" : later, " ", 0);
    for (char **part = old; *part != NULL; part++)
        if (!g_strv_contains((const char *const *)new, *part))
            return false;
    return true;
}

static bool was_rewritten(const SourceTable *earlier, const SourceTable *later)
{
    for (guint i = 0; i < later->heaps->len; i++) {
        const Heap *heap = &g_array_index(later->heaps, Heap, i);
        const Heap *old = source_table_heap(earlier, heap->id);
        if (heap->filenode != (old != NULL ? old->filenode : heap->id))
            return true;
    }
    return false;
}

/* Redshift folds names. */
static bool name_is_taken(const SourceTable *earlier, const SourceColumn *column,
                          const GPtrArray *retired)
{
    for (guint i = 0; i < retired->len; i++)
        if (g_ascii_strcasecmp(retired->pdata[i], column->column.name) == 0)
            return true;
    for (const SourceColumn *c = earlier->columns; c < earlier->columns + earlier->column_count;
         c++)
        if (c->number != column->number &&
            g_ascii_strcasecmp(c->column.name, column->column.name) == 0)
            return true;
    return false;
}

static const char *drift_of_column(const SourceTable *earlier, const SourceTable *later,
                                   const SourceColumn *column, const GPtrArray *retired)
{
    const SourceColumn *old = source_table_column_numbered(earlier, column->number);
    Exposure exposure = rule_exposure(&later->rule, column->column.name);
    if ((old == NULL || strcmp(old->column.name, column->column.name) != 0) &&
        name_is_taken(earlier, column, retired))
        return "a column has taken the name of another";
    if (old != NULL && (old->generated != column->generated ||
                        rule_exposure(&earlier->rule, old->column.name) != exposure))
        return "a column has joined or left the export";
    if (column->generated || (exposure == EXPOSURE_NONE && later->rule.where == NULL))
        return NULL;
    if (old == NULL)
        return column->missing_differs || was_rewritten(earlier, later)
                   ? "the catalog does not say what a new column holds in older rows"
                   : NULL;
    if (!type_widens(&old->column.type, &column->column.type) || old->is_money != column->is_money)
        return "a column has changed its type";
    /* Deeper inside a value, a new label might have been renamed unseen (labels.h). */
    bool kept = keeps_parts(old->type_parts, column->type_parts) &&
                (column->labels != NULL || old->type_parts == NULL ||
                 keeps_parts(column->type_parts, old->type_parts));
    return kept ? NULL : "a column's own type was altered";
}

const char *drift_of_columns(const TablePlan *earlier, const TablePlan *later,
                             const GPtrArray *retired)
{
    if (earlier->table->id != later->table->id)
        return "another table has taken its name";
    if (strcmp(earlier->definition, later->definition) != 0)
        return "its configuration has changed";
    if (!keeps_key(earlier, later))
        return "its key has changed";
    const char *reason = NULL;
    for (size_t i = 0; reason == NULL && i < later->table->column_count; i++)
        reason = drift_of_column(earlier->table, later->table, &later->table->columns[i], retired);
    return reason;
}

bool drift_keeps_columns(const TablePlan *earlier, const TablePlan *later)
{
    const SourceTable *old = earlier->table, *new = later->table;
    bool same = old->column_count == new->column_count &&shape_equal(earlier->shape, later->shape);
    for (size_t i = 0; same && i < new->column_count; i++)
        same = strcmp(old->columns[i].column.name, new->columns[i].column.name) == 0 &&
               old->columns[i].type_id == new->columns[i].type_id &&
               old->columns[i].modifier == new->columns[i].modifier;
    return same;
}

bool drift_keeps_publication(const TablePlan *earlier, const TablePlan *later)
{
    for (guint i = 0; i < later->table->heaps->len; i++) {
        const Heap *heap = &g_array_index(later->table->heaps, Heap, i);
        const Heap *old = source_table_heap(earlier->table, heap->id);
        if (old == NULL || old->publication_version != heap->publication_version)
            return false;
    }
    return true;
}

/* A probe that fails, as on a lock, has shown nothing. */
static bool probe(const DriftContext *context, const char *question)
{
    g_autofree char *sql = g_strconcat("SET LOCAL lock_timeout = '1s'; SELECT ", question, NULL);
    Error ignored;
    g_autoptr(PGresult) result = db_query(context->db, sql, &ignored);
    return result != NULL && db_bool(result, 0, 0);
}

/* VACUUM FULL and CLUSTER keep each row's age, where ALTER TABLE writes every row anew. */
static bool has_an_old_row(const DriftContext *context, const Heap *heap)
{
    g_autofree char *name = sql_table(heap->schema, heap->name);
    g_autofree char *question = g_strdup_printf(
        "bool_or(age(born) > age('%u'::xid)) FROM (SELECT xmin FROM ONLY %s WHERE tableoid = %u"
        " LIMIT 1000) AS sample(born)",
        (uint32_t)context->horizon, name, heap->id);
    return context->horizon != 0 && probe(context, question);
}

/* The stream carries a TRUNCATE, and only ALTER TABLE replaces the TOAST table. */
static bool new_file_is_harmless(const SourceTable *table, const Heap *old, const Heap *heap,
                                 const DriftContext *context)
{
    bool not_altered = (heap->toast != 0 && heap->toast == old->toast) ||
                       (heap->pinned && heap->columns_version == old->columns_version);
    return (not_altered && !(context->via_root && table->partitioned)) ||
           has_an_old_row(context, heap);
}

static bool has_new_ancestor(const SourceTable *earlier, const SourceTable *later)
{
    for (guint i = 0; i < later->ancestors->len; i++) {
        bool known = false;
        for (guint j = 0; j < earlier->ancestors->len; j++)
            known |= g_array_index(earlier->ancestors, uint32_t, j) ==
                     g_array_index(later->ancestors, uint32_t, i);
        if (!known)
            return true;
    }
    return false;
}

/* Either the stream has carried it since its birth, or nobody has written to it. */
static bool new_heap_is_harmless(const SourceTable *earlier, const SourceTable *later,
                                 const Heap *heap, const DriftContext *context)
{
    if (heap->filenode != heap->id)
        return false;
    g_autofree char *question = g_strdup_printf("pg_relation_size(%u) = 0", heap->id);
    return (heap->born_attached && !heap->pinned && !has_new_ancestor(earlier, later)) ||
           probe(context, question);
}

static const char *drift_of_heap(const SourceTable *earlier, const SourceTable *later,
                                 const Heap *heap, const DriftContext *context)
{
    const Heap *old = source_table_heap(earlier, heap->id);
    if (old == NULL)
        return new_heap_is_harmless(earlier, later, heap, context)
                   ? NULL
                   : "it has gained a partition with rows";
    if (old->attachment_version != heap->attachment_version)
        return "a partition was detached for a while";
    if (old->publication_version != heap->publication_version)
        return "its place in the publication has changed";
    if (old->key_version != heap->key_version)
        return "its primary key was made anew";
    if (context->by_name && old->name_version != heap->name_version)
        return "it may have had another name for a while";
    if (old->filenode != heap->filenode && !new_file_is_harmless(later, old, heap, context))
        return "it was rewritten";
    return NULL;
}

const char *drift_of_storage(const TablePlan *earlier, const TablePlan *later,
                             const DriftContext *context)
{
    const SourceTable *old = earlier->table, *new = later->table;
    for (guint i = 0; (new->rule.operations &OPERATION_TRUNCATE) != 0 && i < old->heaps->len; i++)
        if (source_table_heap(new, g_array_index(old->heaps, Heap, i).id) == NULL)
            return "it has lost a partition";
    const char *reason = NULL;
    for (guint i = 0; reason == NULL && i < new->heaps->len; i++)
        reason = drift_of_heap(old, new, &g_array_index(new->heaps, Heap, i), context);
    return reason;
}
