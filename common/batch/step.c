#include "common/batch/step.h"

#include "common/batch/batch.h"
#include "common/batch/words.h"

/* Taken for a whole copy, one of a few buckets would empty the table of the rest. */
#define SCOPED_PREFIX "part"

static const char *const action_words[] = {"gather", "replace", "merge", "check", NULL};
static const char *const layout_words[] = {"plain", "keyed", "counted", NULL};

static void file_free(void *data)
{
    StagedFile *file = data;
    g_free(file->key);
    g_free(file->etag);
    g_free(file);
}

static void column_change_free(void *data)
{
    ColumnChange *change = data;
    g_free(change->from);
    g_free(change->to);
    g_free(change->value);
    g_free(change);
}

Step *step_new(Action action, const Shape *shape, const char *copy)
{
    Step *step = g_new0(Step, 1);
    step->action = action;
    step->shape = shape_ref(shape);
    step->copy = g_strdup(copy);
    step->column_changes = g_ptr_array_new_with_free_func(column_change_free);
    step->files = g_ptr_array_new_with_free_func(file_free);
    return step;
}

void step_free(Step *step)
{
    if (step == NULL)
        return;
    shape_unref(step->shape);
    g_ptr_array_unref(step->column_changes);
    g_ptr_array_unref(step->files);
    g_free(step->copy);
    g_free(step->old_schema);
    g_free(step->old_name);
    check_free(step->check);
    g_free(step->scope);
    g_free(step->null_marker);
    g_free(step->manifest);
    g_free(step);
}

char *step_new_copy_id(const Scope *scope)
{
    g_autofree char *noise = random_hex(scope == NULL ? 8 : 6);
    return g_strconcat(scope == NULL ? "" : SCOPED_PREFIX, noise, NULL);
}

void step_set_scope(Step *step, const Scope *scope)
{
    step->scope = g_memdup2(scope, sizeof *scope);
}

StagedFile *step_add_file(Step *step, const char *key)
{
    StagedFile *file = g_new0(StagedFile, 1);
    file->key = g_strdup(key);
    g_ptr_array_add(step->files, file);
    return file;
}

void step_add_column_change(Step *step, const char *from, const char *to, const char *value)
{
    ColumnChange *change = g_new(ColumnChange, 1);
    *change = (ColumnChange){.from = g_strdup(from), .to = g_strdup(to), .value = g_strdup(value)};
    g_ptr_array_add(step->column_changes, change);
}

size_t step_field_count(const Step *step)
{
    return step->shape->column_count + (step->layout != LAYOUT_PLAIN) + step->timed +
           (step->partial ? 1 + step->shape->key_count : 0);
}

int64_t step_rows(const Step *step)
{
    int64_t rows = 0;
    for (guint i = 0; i < step->files->len; i++)
        rows += ((const StagedFile *)step->files->pdata[i])->rows;
    return rows;
}

int64_t step_raw_bytes(const Step *step)
{
    int64_t bytes = 0;
    for (guint i = 0; i < step->files->len; i++) {
        const StagedFile *file = step->files->pdata[i];
        bytes += MAX(file->raw_bytes, file->bytes);
    }
    return bytes;
}

void staged_file_to_json(const StagedFile *file, cJSON *json)
{
    json_add_string(json, "key", file->key);
    json_add_int(json, "bytes", file->bytes);
    json_add_int(json, "rows", file->rows);
    json_add_string(json, "etag", file->etag);
    if (file->etag == NULL) {
        json_add_int(json, "raw_bytes", file->raw_bytes);
        json_add_string(json, "sha256", file->sha256);
    }
    json_add_flag(json, "unfit", file->unfit);
}

static void column_changes_to_json(const Step *step, cJSON *array)
{
    for (guint i = 0; i < step->column_changes->len; i++) {
        const ColumnChange *change = step->column_changes->pdata[i];
        cJSON *item = json_append_object(array);
        json_add_string(item, "from", change->from);
        json_add_string(item, "to", change->to);
        json_add_string(item, "value", change->value);
    }
}

cJSON *step_to_json(const Step *step)
{
    cJSON *json = cJSON_CreateObject();
    json_add_string(json, "action", action_words[step->action]);
    json_add_string(json, "copy", step->copy);
    json_add_string(json, "layout", layout_words[step->layout]);
    json_add_flag(json, "timed", step->timed);
    json_add_flag(json, "partial", step->partial);
    json_add_flag(json, "fresh", step->fresh);
    json_add_int(json, "at", step->at);
    json_add_string(json, "old_schema", step->old_schema);
    json_add_string(json, "old_name", step->old_name);
    if (step->column_changes->len > 0)
        column_changes_to_json(step, cJSON_AddArrayToObject(json, "column_changes"));
    if (step->check != NULL)
        cJSON_AddItemToObject(json, "check", check_to_json(step->check));
    if (step->scope != NULL)
        cJSON_AddItemToObject(json, "scope", scope_to_json(step->scope));
    json_add_string(json, "null_marker", step->null_marker);
    json_add_string(json, "manifest", step->manifest);
    cJSON *files = cJSON_AddArrayToObject(json, "files");
    for (guint i = 0; i < step->files->len; i++)
        staged_file_to_json(step->files->pdata[i], json_append_object(files));
    return json;
}

static bool check_data_key(const char *key, Error *err)
{
    if (key != NULL && g_str_has_prefix(key, DATA_PREFIX) && store_key_is_safe(key))
        return true;
    return error_set(err, ERROR_DECISION, "file \"%s\" is outside the pipeline's data folder",
                     key == NULL ? "" : key);
}

bool step_add_file_from_json(Step *step, const cJSON *json, Error *err)
{
    StagedFile *file = step_add_file(step, json_string(json, "key"));
    file->bytes = json_int(json, "bytes", -1);
    file->rows = json_int(json, "rows", -1);
    file->raw_bytes = json_int(json, "raw_bytes", 0);
    file->etag = g_strdup(json_string(json, "etag"));
    file->unfit = json_flag(json, "unfit");
    const char *hash = json_string(json, "sha256");
    bool hashed = is_plain_word(hash) && strlen(hash) == SHA256_HEX_SIZE - 1;
    if (hashed)
        g_strlcpy(file->sha256, hash, sizeof file->sha256);
    /* The bound keeps sums over a batch's files from overflowing. */
    uint64_t sizes = (uint64_t)file->bytes | (uint64_t)file->rows | (uint64_t)file->raw_bytes;
    if (sizes >> 42 != 0 || hashed == (file->etag != NULL))
        return error_set(err, ERROR_DECISION, "file \"%s\" has no valid size or hash", file->key);
    return true;
}

static bool column_changes_from_json(const cJSON *array, Step *step)
{
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, array) {
        const char *to = json_string(item, "to");
        if (to == NULL || shape_find(step->shape, to) < 0)
            return false;
        step_add_column_change(step, json_string(item, "from"), to, json_string(item, "value"));
    }
    return true;
}

static bool has_check_and_scope_in_place(const Step *step)
{
    bool scoped = step->copy != NULL && g_str_has_prefix(step->copy, SCOPED_PREFIX);
    if (step->action == ACTION_CHECK)
        return step->check != NULL && step->copy == NULL && step->files->len == 0;
    return step->check == NULL && (step->scope != NULL) == (scoped && step->action != ACTION_MERGE);
}

static bool is_coherent(const Step *step)
{
    bool keyed = step->layout == LAYOUT_KEYED;
    bool has_key = step->shape->key_count > 0;
    return (step->copy == NULL ? step->action != ACTION_GATHER : is_plain_word(step->copy)) &&
           (step->files->len == 0 || is_plain_word(step->null_marker)) &&
           (step->layout == LAYOUT_PLAIN || (step->action == ACTION_MERGE && keyed == has_key)) &&
           (keyed || !(step->timed || step->partial)) && has_check_and_scope_in_place(step) &&
           (step->old_name == NULL) == (step->old_schema == NULL) && step->at >= 0;
}

Step *step_from_json(const cJSON *json, const Shape *shape, Error *err)
{
    int action = word_index(action_words, json_string(json, "action"), -1);
    int layout = word_index(layout_words, json_string(json, "layout"), -1);
    const cJSON *files = json_get(json, "files");
    if (action < 0 || layout < 0 || !cJSON_IsArray(files)) {
        error_set(err, ERROR_DECISION, "a step has no known action, layout or list of files");
        return NULL;
    }
    g_autoptr(Step) step = step_new((Action)action, shape, json_string(json, "copy"));
    step->layout = (Layout)layout;
    step->timed = json_flag(json, "timed");
    step->partial = json_flag(json, "partial");
    step->fresh = json_flag(json, "fresh");
    step->at = json_int(json, "at", 0);
    step->old_schema = g_strdup(json_string(json, "old_schema"));
    step->old_name = g_strdup(json_string(json, "old_name"));
    step->check = check_from_json(json_get(json, "check"));
    step->scope = scope_from_json(json_get(json, "scope"));
    step->null_marker = g_strdup(json_string(json, "null_marker"));
    step->manifest = g_strdup(json_string(json, "manifest"));
    if (step->manifest != NULL && !check_data_key(step->manifest, err))
        return NULL;
    for (const cJSON *file = files->child; file != NULL; file = file->next)
        if (!check_data_key(json_string(file, "key"), err) ||
            !step_add_file_from_json(step, file, err))
            return NULL;
    if (!column_changes_from_json(json_get(json, "column_changes"), step) || !is_coherent(step)) {
        error_set(err, ERROR_DECISION, "a step for table \"%s\" contradicts itself", shape->name);
        return NULL;
    }
    return g_steal_pointer(&step);
}
