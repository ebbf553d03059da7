#include "exporter/follow/layout.h"

#include <string.h>

static int find_in_relation(const Relation *relation, const char *name, size_t guess)
{
    for (size_t i = 0; i < relation->column_count; i++) {
        size_t place = (guess + i) % relation->column_count;
        if (strcmp(relation->columns[place].name, name) == 0)
            return (int)place;
    }
    return -1;
}

static bool has_type(const RelationColumn *sent, const SourceColumn *column)
{
    return (sent->type_id == 0 || sent->type_id == column->type_id) &&
           (!sent->has_modifier || sent->modifier == column->modifier);
}

int *layout_match(const SourceTable *table, const Relation *relation)
{
    g_autofree int *places = g_new(int, table->column_count + 1);
    size_t found = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        const SourceColumn *column = &table->columns[i];
        int place = places[i] = find_in_relation(relation, column->column.name, found);
        if (place < 0 && (column->generated || relation->partial))
            continue;
        /* Only partitions may order their columns differently. */
        if (place < 0 || !has_type(&relation->columns[place], column) ||
            (!table->partitioned && (size_t)place != found))
            return NULL;
        if (column->generated)
            places[i] = -1;
        found++;
    }
    return found == relation->column_count ? g_steal_pointer(&places) : NULL;
}

static int compare_ids(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

/* The key is named outright, so the identity's columns, whose names may be newer, stay out. */
static void add_heaps(SourceTable *table, const SourceTable *from, const SourceTable *except)
{
    for (guint i = 0; i < from->heaps->len; i++) {
        const Heap *heap = &g_array_index(from->heaps, Heap, i);
        if (except != NULL && source_table_heap(except, heap->id) != NULL)
            continue;
        Heap *copy = source_table_add_heap(table, heap->id);
        *copy = *heap;
        copy->schema = g_strdup(heap->schema);
        copy->name = g_strdup(heap->name);
        copy->identity_columns = NULL;
    }
    g_array_sort(table->heaps, compare_ids);
}

static SourceTable *blend(const SourceTable *known, const SourceTable *latest,
                          const SourceTable *named)
{
    SourceTable *table = source_table_new(named->schema, named->name, &named->rule,
                                          known->column_count + latest->column_count);
    table->id = latest->id;
    table->partitioned = latest->partitioned;
    add_heaps(table, latest, NULL);
    add_heaps(table, known, latest);
    g_array_append_vals(table->ancestors, latest->ancestors->data, latest->ancestors->len);
    return table;
}

static TablePlan *plan_if_sound(const Config *config, const SourceTable *table)
{
    g_autoptr(TablePlan) plan = plan_new(config, table, MODE_CDC);
    return plan->problem == NULL ? g_steal_pointer(&plan) : NULL;
}

static TablePlan *plan_with_key_of(const Config *config, SourceTable *table, const TablePlan *known)
{
    const Shape *shape = known->shape;
    table->key = g_new0(char *, shape->key_count + 1);
    for (size_t i = 0; i < shape->key_count; i++) {
        int number = known->table->columns[known->columns[shape->key[i]]].number;
        const SourceColumn *column = source_table_column_numbered(table, number);
        if (column == NULL)
            return NULL;
        table->key[i] = g_strdup(column->column.name);
    }
    return plan_if_sound(config, table);
}

static TablePlan *with_known_columns(const Config *config, const TablePlan *known,
                                     const SourceTable *stored, const SourceTable *named)
{
    g_autoptr(SourceTable) table = blend(known->table, stored, named);
    for (size_t i = 0; i < known->table->column_count; i++)
        source_table_copy_column(table, &known->table->columns[i]);
    return plan_with_key_of(config, table, known);
}

TablePlan *layout_refresh(const Config *config, const TablePlan *known, const TablePlan *latest)
{
    return with_known_columns(config, known, latest->table, latest->table);
}

TablePlan *layout_rename(const Config *config, const TablePlan *known, const TablePlan *latest)
{
    return with_known_columns(config, known, known->table, latest->table);
}

/* Its name and its type may each be the old one or the new one. */
static bool add_known_column(SourceTable *table, const SourceColumn *old, const SourceColumn *new,
                             const Relation *relation)
{
    int place = find_in_relation(relation, old->column.name, 0);
    if (place < 0 && new != NULL)
        place = find_in_relation(relation, new->column.name, 0);
    if (place < 0 && (relation->partial || old->generated)) {
        source_table_copy_column(table, old);
        return true;
    }
    if (place < 0)
        return new == NULL;
    const RelationColumn *sent = &relation->columns[place];
    SourceColumn column = new == NULL || has_type(sent, old) ? *old : *new;
    column.column.name = sent->name;
    source_table_copy_column(table, &column);
    return true;
}

TablePlan *layout_between(const Config *config, const TablePlan *known, const TablePlan *latest,
                          const Relation *relation)
{
    const SourceTable *old = known->table, *new = latest->table;
    g_autoptr(SourceTable) table = blend(old, new, new);
    for (const SourceColumn *c = old->columns; c < old->columns + old->column_count; c++)
        if (!add_known_column(table, c, source_table_column_numbered(new, c->number), relation))
            return NULL;
    for (const SourceColumn *c = new->columns; c < new->columns + new->column_count; c++)
        if (source_table_column_numbered(old, c->number) == NULL &&
            find_in_relation(relation, c->column.name, 0) >= 0)
            source_table_copy_column(table, c);
    g_autofree int *places = layout_match(table, relation);
    return places == NULL ? NULL : plan_with_key_of(config, table, known);
}

static void add_unless(cJSON *json, const char *key, int64_t value, int64_t usual)
{
    if (value != usual)
        json_add_int(json, key, value);
}

static void column_to_json(const SourceColumn *column, cJSON *json)
{
    g_autofree char *type = type_text(&column->column.type);
    json_add_string(json, "name", column->column.name);
    json_add_int(json, "number", column->number);
    json_add_string(json, "type", type);
    json_add_string(json, "declared",
                    strcmp(type, column->declared) == 0 ? NULL : column->declared);
    json_add_int(json, "type_id", column->type_id);
    add_unless(json, "modifier", column->modifier, -1);
    add_unless(json, "money_scale", column->is_money ? column->money_scale : -1, -1);
    json_add_flag(json, "generated", column->generated);
    json_add_string(json, "parts", column->type_parts);
}

static bool column_from_json(SourceTable *table, const cJSON *json)
{
    const char *name = json_string(json, "name"), *text = json_string(json, "type");
    const char *declared = json_string(json, "declared");
    Type type;
    if (name == NULL || text == NULL || !type_parse(text, &type))
        return false;
    SourceColumn *column =
        source_table_add_column(table, name, type, declared != NULL ? declared : text);
    column->number = (int)json_int(json, "number", 0);
    column->type_id = (uint32_t)json_int(json, "type_id", 0);
    column->modifier = (int32_t)json_int(json, "modifier", -1);
    column->money_scale = (int)MIN(json_int(json, "money_scale", -1), 10);
    column->is_money = column->money_scale >= 0;
    column->generated = json_flag(json, "generated");
    column->type_parts = g_strdup(json_string(json, "parts"));
    return true;
}

static void heap_to_json(const SourceTable *table, const Heap *heap, cJSON *json)
{
    if (heap->id != table->id) {
        json_add_int(json, "id", heap->id);
        json_add_string(json, "schema", heap->schema);
        json_add_string(json, "name", heap->name);
    }
    add_unless(json, "file", heap->filenode, heap->id);
    add_unless(json, "toast", heap->toast, 0);
    json_add_int(json, "columns", heap->columns_version);
    json_add_int(json, "named", heap->name_version);
    add_unless(json, "attached", heap->attachment_version, 0);
    add_unless(json, "key", heap->key_version, 0);
    json_add_int(json, "published", heap->publication_version);
}

static void heap_from_json(SourceTable *table, const cJSON *json)
{
    Heap *heap = source_table_add_heap(table, (uint32_t)json_int(json, "id", table->id));
    const char *schema = json_string(json, "schema"), *name = json_string(json, "name");
    heap->schema = g_strdup(schema != NULL ? schema : table->schema);
    heap->name = g_strdup(name != NULL ? name : table->name);
    heap->filenode = (uint32_t)json_int(json, "file", heap->id);
    heap->toast = (uint32_t)json_int(json, "toast", 0);
    heap->columns_version = json_int(json, "columns", 0);
    heap->name_version = json_int(json, "named", 0);
    heap->attachment_version = json_int(json, "attached", 0);
    heap->key_version = (uint32_t)json_int(json, "key", 0);
    heap->publication_version = json_int(json, "published", 0);
}

cJSON *layout_to_json(const TablePlan *plan)
{
    const SourceTable *table = plan->table;
    cJSON *json = cJSON_CreateObject();
    json_add_int(json, "id", table->id);
    json_add_string(json, "schema", table->schema);
    json_add_string(json, "name", table->name);
    json_add_string(json, "definition", plan->definition);
    cJSON *columns = cJSON_AddArrayToObject(json, "columns");
    for (size_t i = 0; i < table->column_count; i++)
        column_to_json(&table->columns[i], json_append_object(columns));
    cJSON *key = cJSON_AddArrayToObject(json, "key");
    for (size_t i = 0; i < plan->shape->key_count; i++)
        cJSON_AddItemToArray(key,
                             cJSON_CreateString(plan->shape->columns[plan->shape->key[i]].name));
    cJSON *heaps = cJSON_AddArrayToObject(json, "heaps");
    for (guint i = 0; i < table->heaps->len; i++)
        heap_to_json(table, &g_array_index(table->heaps, Heap, i), json_append_object(heaps));
    cJSON *ancestors = table->partitioned ? cJSON_AddArrayToObject(json, "ancestors") : NULL;
    for (guint i = 0; i < table->ancestors->len; i++)
        cJSON_AddItemToArray(ancestors,
                             cJSON_CreateNumber(g_array_index(table->ancestors, uint32_t, i)));
    return json;
}

TablePlan *layout_from_json(const Config *config, const cJSON *json)
{
    const char *schema = json_string(json, "schema"), *name = json_string(json, "name");
    const cJSON *columns = json_get(json, "columns"), *item;
    if (schema == NULL || name == NULL)
        return NULL;
    TableRule rule;
    if (!config_table_rule(config, "public", schema, name, &rule))
        return NULL;
    g_autoptr(SourceTable) table =
        source_table_new(schema, name, &rule, (size_t)cJSON_GetArraySize(columns));
    table->id = (uint32_t)json_int(json, "id", 0);
    table->key = json_strings(json, "key");
    table->partitioned = json_get(json, "ancestors") != NULL;
    cJSON_ArrayForEach (item, columns)
        if (!column_from_json(table, item))
            return NULL;
    cJSON_ArrayForEach (item, json_get(json, "heaps"))
        heap_from_json(table, item);
    cJSON_ArrayForEach (item, json_get(json, "ancestors")) {
        uint32_t id = (uint32_t)item->valuedouble;
        g_array_append_val(table->ancestors, id);
    }
    g_autoptr(TablePlan) plan = plan_if_sound(config, table);
    bool same = plan != NULL && g_strcmp0(plan->definition, json_string(json, "definition")) == 0;
    return same ? g_steal_pointer(&plan) : NULL;
}

bool layout_equal(const TablePlan *a, const TablePlan *b)
{
    g_autoptr(cJSON) left = layout_to_json(a);
    g_autoptr(cJSON) right = layout_to_json(b);
    g_autofree char *left_text = json_print(left);
    g_autofree char *right_text = json_print(right);
    return strcmp(left_text, right_text) == 0;
}
