#include "exporter/changes/decoder.h"

#include <stdatomic.h>

Relation *relation_new(const char *schema, const char *name, size_t column_count)
{
    static atomic_uint_fast64_t made;
    Relation *relation = g_new0(Relation, 1);
    relation->serial = atomic_fetch_add(&made, 1) + 1;
    relation->schema = g_strdup(schema);
    relation->name = g_strdup(name);
    relation->columns = g_new0(RelationColumn, column_count);
    relation->column_count = column_count;
    return relation;
}

void relation_free(void *data)
{
    Relation *relation = data;
    for (size_t i = 0; i < relation->column_count; i++)
        g_free(relation->columns[i].name);
    g_free(relation->columns);
    g_free(relation->schema);
    g_free(relation->name);
    g_free(relation);
}
