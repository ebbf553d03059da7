#include "common/batch/shape.h"

#include "common/batch/words.h"

static const char *const keep_words[] = {"current", "deleted", "history", NULL};
static const char *const dist_words[] = {"default", "auto", "even", "key", "all", NULL};

Shape *shape_new(const char *schema, const char *name, size_t room)
{
    Shape *shape = g_atomic_rc_box_new0(Shape);
    shape->schema = g_strdup(schema);
    shape->name = g_strdup(name);
    shape->columns = g_new0(Column, room);
    shape->key = g_new0(size_t, room);
    shape->operations = OPERATION_ALL;
    return shape;
}

Column *shape_add_column(Shape *shape, const char *name, Type type)
{
    Column *column = &shape->columns[shape->column_count++];
    *column = (Column){.name = g_strdup(name), .type = type};
    return column;
}

Shape *shape_ref(const Shape *shape)
{
    return g_atomic_rc_box_acquire((Shape *)shape);
}

static void shape_clear(void *data)
{
    Shape *shape = data;
    for (size_t i = 0; i < shape->column_count; i++) {
        g_free(shape->columns[i].name);
        g_free(shape->columns[i].encoding);
    }
    g_free(shape->columns);
    g_free(shape->key);
    g_free(shape->schema);
    g_free(shape->name);
    g_free(shape->cursor);
    g_free(shape->distkey);
    g_strfreev(shape->sortkey);
}

void shape_unref(Shape *shape)
{
    if (shape != NULL)
        g_atomic_rc_box_release_full(shape, shape_clear);
}

int shape_find(const Shape *shape, const char *column)
{
    for (size_t i = 0; i < shape->column_count; i++)
        if (strcmp(shape->columns[i].name, column) == 0)
            return (int)i;
    return -1;
}

bool shape_is_key(const Shape *shape, size_t column)
{
    for (size_t i = 0; i < shape->key_count; i++)
        if (shape->key[i] == column)
            return true;
    return false;
}

bool shape_equal(const Shape *a, const Shape *b)
{
    if (a == b)
        return true;
    g_autoptr(cJSON) first = shape_to_json(a);
    g_autoptr(cJSON) second = shape_to_json(b);
    return cJSON_Compare(first, second, true);
}

char *table_label(const char *schema, const char *name)
{
    return *schema == '\0' ? g_strdup(name) : g_strconcat(schema, ".", name, NULL);
}

char *shape_label(const Shape *shape)
{
    return table_label(shape->schema, shape->name);
}

const Type *column_target_type(const Column *column)
{
    return column->has_override ? &column->override : &column->type;
}

static void add_type(cJSON *json, const char *key, const Type *type)
{
    g_autofree char *text = type_text(type);
    json_add_string(json, key, text);
}

static void column_to_json(const Column *column, cJSON *json)
{
    json_add_string(json, "name", column->name);
    add_type(json, "type", &column->type);
    json_add_flag(json, "in_bytes", column->type.in_bytes);
    if (column->has_override)
        add_type(json, "override", &column->override);
    json_add_flag(json, "not_null", column->not_null);
    json_add_string(json, "encoding", column->encoding);
    if (column->identity) {
        json_add_int(json, "identity_seed", column->identity_seed);
        json_add_int(json, "identity_step", column->identity_step);
    }
}

cJSON *shape_to_json(const Shape *shape)
{
    cJSON *json = cJSON_CreateObject();
    json_add_string(json, "schema", shape->schema);
    json_add_string(json, "name", shape->name);
    json_add_flag(json, "schema_chosen", shape->schema_chosen);
    cJSON *columns = cJSON_AddArrayToObject(json, "columns");
    for (size_t i = 0; i < shape->column_count; i++)
        column_to_json(&shape->columns[i], json_append_object(columns));
    cJSON *key = cJSON_AddArrayToObject(json, "key");
    for (size_t i = 0; i < shape->key_count; i++)
        cJSON_AddItemToArray(key, cJSON_CreateString(shape->columns[shape->key[i]].name));
    json_add_string(json, "keep", keep_words[shape->keep]);
    json_add_int(json, "operations", shape->operations);
    json_add_string(json, "cursor", shape->cursor);
    if (shape->diststyle != DIST_DEFAULT)
        json_add_string(json, "diststyle", dist_words[shape->diststyle]);
    json_add_string(json, "distkey", shape->distkey);
    json_add_strings(json, "sortkey", shape->sortkey);
    json_add_flag(json, "interleaved", shape->interleaved);
    return json;
}

static bool column_from_json(const cJSON *json, Shape *shape, Error *err)
{
    const char *name = json_string(json, "name");
    const char *type_name = json_string(json, "type");
    const char *override = json_string(json, "override");
    const char *encoding = json_string(json, "encoding");
    if (name == NULL || *name == '\0' || shape_find(shape, name) >= 0)
        return error_set(err, ERROR_DECISION, "a column has no name of its own");

    Column *column = shape_add_column(shape, name, (Type){0});
    column->has_override = override != NULL;
    if (type_name == NULL || !type_parse(type_name, &column->type) ||
        (override != NULL && !type_parse(override, &column->override)))
        return error_set(err, ERROR_DECISION, "column \"%s\" has an unknown type", name);
    if (encoding != NULL && !is_plain_word(encoding))
        return error_set(err, ERROR_DECISION, "column \"%s\" has an unknown encoding", name);
    column->type.in_bytes = json_flag(json, "in_bytes");
    column->override.in_bytes = column->has_override;
    column->not_null = json_flag(json, "not_null");
    column->encoding = g_strdup(encoding);
    column->identity = json_get(json, "identity_step") != NULL;
    column->identity_seed = json_int(json, "identity_seed", 0);
    column->identity_step = json_int(json, "identity_step", 0);
    return true;
}

static bool key_from_json(const cJSON *json, Shape *shape)
{
    g_auto(GStrv) key = json_strings(json, "key");
    for (char **name = key; name != NULL && *name != NULL; name++) {
        int column = shape_find(shape, *name);
        if (column < 0 || shape_is_key(shape, (size_t)column))
            return false;
        shape->key[shape->key_count++] = (size_t)column;
    }
    return key != NULL;
}

static bool settings_from_json(const cJSON *json, Shape *shape)
{
    int keep = word_index(keep_words, json_string(json, "keep"), -1);
    int diststyle = word_index(dist_words, json_string(json, "diststyle"), DIST_DEFAULT);
    int64_t operations = json_int(json, "operations", -1);
    if (keep < 0 || diststyle < 0 || operations < 0 || operations > OPERATION_ALL)
        return false;
    shape->keep = (Keep)keep;
    shape->diststyle = (DistStyle)diststyle;
    shape->operations = (unsigned)operations;
    shape->schema_chosen = json_flag(json, "schema_chosen");
    shape->interleaved = json_flag(json, "interleaved");
    shape->cursor = g_strdup(json_string(json, "cursor"));
    shape->distkey = g_strdup(json_string(json, "distkey"));
    shape->sortkey = json_strings(json, "sortkey");
    for (char **name = shape->sortkey; name != NULL && *name != NULL; name++)
        if (shape_find(shape, *name) < 0)
            return false;
    return (shape->cursor == NULL || shape_find(shape, shape->cursor) >= 0) &&
           (shape->distkey == NULL || shape_find(shape, shape->distkey) >= 0) &&
           (shape->keep == KEEP_CURRENT || shape->key_count > 0);
}

Shape *shape_from_json(const cJSON *json, Error *err)
{
    const char *schema = json_string(json, "schema");
    const char *name = json_string(json, "name");
    const cJSON *columns = json_get(json, "columns");
    int count = cJSON_IsArray(columns) ? cJSON_GetArraySize(columns) : 0;
    if (schema == NULL || name == NULL || *name == '\0' || count < 1 || count > SHAPE_MAX_COLUMNS) {
        error_set(err, ERROR_DECISION, "a table needs a name and 1 to %d columns",
                  SHAPE_MAX_COLUMNS);
        return NULL;
    }
    g_autoptr(Shape) shape = shape_new(schema, name, (size_t)count);
    bool valid = true;
    for (const cJSON *column = columns->child; column != NULL && valid; column = column->next)
        valid = column_from_json(column, shape, err);
    if (valid && !(key_from_json(json, shape) && settings_from_json(json, shape)))
        valid = error_set(err, ERROR_DECISION, "its key or settings are not valid");
    if (!valid) {
        error_context(err, "table \"%s\"", name);
        return NULL;
    }
    return g_steal_pointer(&shape);
}
