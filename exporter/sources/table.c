#include "exporter/sources/table.h"

#include <stdlib.h>
#include <string.h>

static void heap_clear(void *data)
{
    Heap *heap = data;
    g_free(heap->schema);
    g_free(heap->name);
    g_strfreev(heap->identity_columns);
}

SourceTable *source_table_new(const char *schema, const char *name, const TableRule *rule,
                              size_t room)
{
    SourceTable *table = g_atomic_rc_box_new0(SourceTable);
    table->schema = g_strdup(schema);
    table->name = g_strdup(name);
    table->rule = *rule;
    table->columns = g_new0(SourceColumn, room);
    table->heaps = g_array_new(false, true, sizeof(Heap));
    g_array_set_clear_func(table->heaps, heap_clear);
    table->ancestors = g_array_new(false, false, sizeof(uint32_t));
    return table;
}

SourceColumn *source_table_add_column(SourceTable *table, const char *name, Type type,
                                      const char *declared)
{
    SourceColumn *column = &table->columns[table->column_count++];
    column->column = (Column){.name = g_strdup(name), .type = type};
    column->declared = g_strdup(declared);
    return column;
}

void source_table_copy_column(SourceTable *table, const SourceColumn *column)
{
    SourceColumn *copy = &table->columns[table->column_count++];
    *copy = *column;
    copy->column.name = g_strdup(column->column.name);
    copy->column.encoding = g_strdup(column->column.encoding);
    copy->declared = g_strdup(column->declared);
    copy->refusal = g_strdup(column->refusal);
    copy->type_parts = g_strdup(column->type_parts);
    copy->labels = column->labels == NULL ? NULL : g_hash_table_ref(column->labels);
    copy->missing = g_strdup(column->missing);
}

Heap *source_table_add_heap(SourceTable *table, uint32_t id)
{
    g_array_append_val(table->heaps, ((Heap){.id = id}));
    return &g_array_index(table->heaps, Heap, table->heaps->len - 1);
}

SourceTable *source_table_ref(const SourceTable *table)
{
    return g_atomic_rc_box_acquire((SourceTable *)table);
}

static void table_clear(void *data)
{
    SourceTable *table = data;
    for (SourceColumn *c = table->columns; c < table->columns + table->column_count; c++) {
        g_free(c->column.name);
        g_free(c->column.encoding);
        g_free(c->declared);
        g_free(c->refusal);
        g_free(c->type_parts);
        g_clear_pointer(&c->labels, g_hash_table_unref);
        g_free(c->missing);
    }
    g_free(table->columns);
    g_free(table->schema);
    g_free(table->name);
    g_strfreev(table->key);
    g_free(table->problem);
    g_free(table->distkey);
    g_strfreev(table->sortkey);
    g_array_unref(table->heaps);
    g_array_unref(table->ancestors);
}

void source_table_unref(SourceTable *table)
{
    if (table != NULL)
        g_atomic_rc_box_release_full(table, table_clear);
}

char *source_table_query(const SourceTable *table)
{
    g_autofree char *query = g_strchomp(g_strdup(table->rule.query));
    if (g_str_has_suffix(query, ";"))
        query[strlen(query) - 1] = '\0';
    /* It may end in a comment. */
    return g_strconcat(query, "\n", NULL);
}

Error *source_table_refuse(SourceTable *table)
{
    if (table->problem == NULL)
        table->problem = g_new0(Error, 1);
    return table->problem;
}

const SourceColumn *source_table_column(const SourceTable *table, const char *name)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (strcmp(table->columns[i].column.name, name) == 0)
            return &table->columns[i];
    return NULL;
}

const SourceColumn *source_table_column_numbered(const SourceTable *table, int number)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (table->columns[i].number == number)
            return &table->columns[i];
    return NULL;
}

static int compare_heap(const void *id, const void *heap)
{
    uint32_t wanted = *(const uint32_t *)id, found = ((const Heap *)heap)->id;
    return (wanted > found) - (wanted < found);
}

const Heap *source_table_heap(const SourceTable *table, uint32_t id)
{
    const GArray *heaps = table->heaps;
    return heaps->len == 0 ? NULL
                           : bsearch(&id, heaps->data, heaps->len, sizeof(Heap), compare_heap);
}
