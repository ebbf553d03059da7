#include "common/batch/batch.h"

#include "common/batch/words.h"

#include <inttypes.h>

/* The envelope is fixed text, so that the checksum covers exact bytes. */
#define ENVELOPE_START "{\"sha256\":\""
#define ENVELOPE_MIDDLE "\",\"batch\":"
#define ENVELOPE_END "}\n"
#define NUMBER_DIGITS 20

Batch *batch_new(void)
{
    Batch *batch = g_new0(Batch, 1);
    batch->steps = g_ptr_array_new_with_free_func((GDestroyNotify)step_free);
    return batch;
}

void batch_free(Batch *batch)
{
    if (batch == NULL)
        return;
    g_ptr_array_unref(batch->steps);
    cJSON_Delete(batch->state);
    g_strfreev(batch->recovers);
    g_free(batch->pipeline);
    g_free(batch->stream);
    g_free(batch->position);
    g_free(batch);
}

static void steps_to_json(const Batch *batch, cJSON *json)
{
    cJSON *shapes = cJSON_AddArrayToObject(json, "shapes");
    cJSON *steps = cJSON_AddArrayToObject(json, "steps");
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < batch->steps->len; i++) {
        const Step *step = batch->steps->pdata[i];
        void *index = GUINT_TO_POINTER(g_hash_table_size(indexes));
        if (!g_hash_table_lookup_extended(indexes, step->shape, NULL, &index)) {
            index = GUINT_TO_POINTER(g_hash_table_size(indexes));
            g_hash_table_insert(indexes, step->shape, index);
            cJSON_AddItemToArray(shapes, shape_to_json(step->shape));
        }
        cJSON *item = step_to_json(step);
        json_add_int(item, "shape", GPOINTER_TO_UINT(index));
        cJSON_AddItemToArray(steps, item);
    }
}

static cJSON *heading(const Batch *batch, const char *number_key)
{
    cJSON *json = cJSON_CreateObject();
    json_add_int(json, "format", BATCH_FORMAT);
    json_add_string(json, "pipeline", batch->pipeline);
    json_add_string(json, "stream", batch->stream);
    json_add_int(json, number_key, batch->number);
    return json;
}

char *batch_print(Batch *batch)
{
    g_autoptr(cJSON) json = heading(batch, "number");
    json_add_string(json, "previous", batch->previous);
    json_add_strings(json, "recovers", batch->recovers);
    json_add_int(json, "created", batch->created);
    json_add_int(json, "source_time", batch->source_time);
    json_add_string(json, "position", batch->position);
    json_add_int(json, "data_floor", batch->data_floor);
    steps_to_json(batch, json);
    if (batch->state != NULL)
        cJSON_AddItemReferenceToObject(json, "state", batch->state);

    g_autofree char *body = json_print(json);
    char checksum[SHA256_HEX_SIZE];
    sha256_hex(body, strlen(body), checksum);
    char *text = g_strconcat(ENVELOPE_START, checksum, ENVELOPE_MIDDLE, body, ENVELOPE_END, NULL);
    sha256_hex(text, strlen(text), batch->hash);
    return text;
}

bool format_is_known(const cJSON *json, int newest, Error *err)
{
    int64_t format = json_int(json, "format", 0);
    if (format < 1)
        return error_set(err, ERROR_DECISION, "it has no format version");
    if (format <= newest)
        return true;
    error_set(err, ERROR_DECISION,
              "it has format version %" PRId64 ", and this program reads up to %d", format, newest);
    return error_hint(err, "Upgrade redferry on this host.");
}

static bool checksum_holds(const char *text, size_t size)
{
    size_t head = strlen(ENVELOPE_START) + SHA256_HEX_SIZE - 1 + strlen(ENVELOPE_MIDDLE);
    size_t tail = strlen(ENVELOPE_END);
    if (size < head + tail)
        return false;
    char checksum[SHA256_HEX_SIZE];
    sha256_hex(text + head, size - head - tail, checksum);
    g_autofree char *expected = g_strconcat(ENVELOPE_START, checksum, ENVELOPE_MIDDLE, NULL);
    return memcmp(text, expected, head) == 0 && memcmp(text + size - tail, ENVELOPE_END, tail) == 0;
}

static bool steps_from_json(const cJSON *json, Batch *batch, Error *err)
{
    g_autoptr(GPtrArray) shapes = g_ptr_array_new_with_free_func((GDestroyNotify)shape_unref);
    const cJSON *shape_list = json_get(json, "shapes");
    const cJSON *step_list = json_get(json, "steps");
    if (!cJSON_IsArray(shape_list) || !cJSON_IsArray(step_list))
        return error_set(err, ERROR_DECISION, "it has no list of steps");
    for (const cJSON *item = shape_list->child; item != NULL; item = item->next) {
        Shape *shape = shape_from_json(item, err);
        if (shape == NULL)
            return false;
        g_ptr_array_add(shapes, shape);
    }
    for (const cJSON *item = step_list->child; item != NULL; item = item->next) {
        int64_t index = json_int(item, "shape", -1);
        if (index < 0 || index >= shapes->len)
            return error_set(err, ERROR_DECISION, "a step names no table");
        Step *step = step_from_json(item, shapes->pdata[index], err);
        if (step == NULL)
            return false;
        g_ptr_array_add(batch->steps, step);
    }
    return true;
}

static bool fields_from_json(cJSON *json, Batch *batch, Error *err)
{
    const char *previous = json_string(json, "previous");
    batch->pipeline = g_strdup(json_string(json, "pipeline"));
    batch->stream = g_strdup(json_string(json, "stream"));
    batch->number = json_int(json, "number", 0);
    batch->recovers = json_strings(json, "recovers");
    batch->created = json_int(json, "created", 0);
    batch->source_time = json_int(json, "source_time", 0);
    batch->position = g_strdup(json_string(json, "position"));
    batch->data_floor = json_int(json, "data_floor", 0);
    batch->state = cJSON_DetachItemFromObjectCaseSensitive(json, "state");
    if (batch->pipeline == NULL || !is_plain_word(batch->stream) || batch->number < 1 ||
        previous == NULL || (*previous != '\0' && !is_plain_word(previous)) ||
        batch->data_floor > batch->number + (batch->number < INT64_MAX))
        return error_set(err, ERROR_DECISION, "its pipeline, stream or numbers are not valid");
    g_strlcpy(batch->previous, previous, sizeof batch->previous);
    return true;
}

Batch *batch_parse(const char *text, size_t size, Error *err)
{
    g_autoptr(cJSON) envelope = json_parse(text, size, err);
    if (envelope == NULL) {
        err->kind = ERROR_DECISION;
        return NULL;
    }
    /* A later format may have another envelope, and deserves a better message than "damaged". */
    cJSON *json = json_get(envelope, "batch");
    if (!format_is_known(json == NULL ? envelope : json, BATCH_FORMAT, err))
        return NULL;
    if (json == NULL || !checksum_holds(text, size)) {
        error_set(err, ERROR_DECISION, "its checksum does not match");
        return NULL;
    }
    g_autoptr(Batch) batch = batch_new();
    sha256_hex(text, size, batch->hash);
    if (!fields_from_json(json, batch, err) || !steps_from_json(json, batch, err))
        return NULL;
    return g_steal_pointer(&batch);
}

char *batch_key(int64_t number)
{
    return g_strdup_printf(BATCH_PREFIX "%0*" PRId64 ".json", NUMBER_DIGITS, number);
}

int64_t batch_number_in_key(const char *key)
{
    bool is_batch = g_str_has_prefix(key, BATCH_PREFIX);
    if (!is_batch && !g_str_has_prefix(key, DATA_PREFIX))
        return -1;
    const char *digits = strchr(key, '/') + 1;
    if (strspn(digits, G_CSET_DIGITS) != NUMBER_DIGITS)
        return -1;
    const char *rest = digits + NUMBER_DIGITS;
    bool well_formed = is_batch ? strcmp(rest, ".json") == 0 : *rest == '/';
    return well_formed ? g_ascii_strtoll(digits, NULL, 10) : -1;
}

bool batch_fetch(Store *store, const char *pipeline, int64_t number, Batch **batch, Error *err)
{
    *batch = NULL;
    g_autofree char *key = batch_key(number);
    g_auto(StoreObject) object = {0};
    if (!store_get(store, key, BATCH_MAX_BYTES, &object, err))
        return false;
    if (object.body == NULL)
        return true;
    g_autoptr(Batch) parsed = batch_parse(object.body->str, object.body->len, err);
    if (parsed != NULL && parsed->number == number && strcmp(parsed->pipeline, pipeline) == 0) {
        *batch = g_steal_pointer(&parsed);
        return true;
    }
    if (parsed != NULL)
        error_set(err, ERROR_DECISION, "it is batch %" PRId64 " of pipeline \"%s\"", parsed->number,
                  parsed->pipeline);
    g_autofree char *url = store_url(store, key);
    return error_context(err, "cannot use batch %" PRId64 " (%s)", number, url);
}

GArray *batch_list(Store *store, int64_t after, size_t limit, Error *err)
{
    g_autoptr(GArray) numbers = g_array_new(false, false, sizeof(int64_t));
    g_autofree char *start = batch_key(after);
    /* Stray objects may fill a limited page, so go on until there are enough real ones. */
    for (bool more = true; more;) {
        g_autoptr(GPtrArray) entries = store_list(store, BATCH_PREFIX, start, limit, err);
        if (entries == NULL)
            return NULL;
        for (guint i = 0; i < entries->len && (limit == 0 || numbers->len < limit); i++) {
            const StoreEntry *entry = entries->pdata[i];
            int64_t number = batch_number_in_key(entry->key);
            if (number > after)
                g_array_append_val(numbers, number);
            g_free(start);
            start = g_strdup(entry->key);
        }
        more = limit > 0 && entries->len >= limit && numbers->len < limit;
    }
    return g_steal_pointer(&numbers);
}

char *batch_message(const Batch *batch)
{
    g_autoptr(cJSON) json = heading(batch, "batch");
    return json_print(json);
}

char *step_manifest(const Step *step, const Store *store)
{
    g_autoptr(cJSON) json = cJSON_CreateObject();
    cJSON *entries = cJSON_AddArrayToObject(json, "entries");
    for (guint i = 0; i < step->files->len; i++) {
        const StagedFile *file = step->files->pdata[i];
        if (file->unfit)
            continue;
        g_autofree char *url = store_url(store, file->key);
        cJSON *entry = json_append_object(entries);
        json_add_string(entry, "url", url);
        json_add_flag(entry, "mandatory", true);
        json_add_int(cJSON_AddObjectToObject(entry, "meta"), "content_length", file->bytes);
    }
    return json_print(json);
}
