#include "common/batch/request.h"

#include "common/base/log.h"
#include "common/batch/batch.h"
#include "common/batch/words.h"

#include <inttypes.h>

#define REQUEST_FORMAT 1
#define REQUEST_PREFIX "requests/"
#define REQUEST_MAX_BYTES ((size_t)4 << 20)

static const char *const kind_words[] = {"resync", "recover", "verify", NULL};

Request *request_new(RequestKind kind, char *const *tables)
{
    g_autofree char *noise = random_hex(4);
    Request *request = g_new0(Request, 1);
    request->id = g_strdup_printf("%016" PRIx64 "%s", (uint64_t)g_get_real_time(), noise);
    request->kind = kind;
    request->tables = g_strdupv((char **)tables);
    return request;
}

void request_free(Request *request)
{
    if (request == NULL)
        return;
    g_free(request->id);
    g_strfreev(request->tables);
    g_free(request->scope);
    g_free(request);
}

char *request_key(const char *id)
{
    return g_strconcat(REQUEST_PREFIX, id, ".json", NULL);
}

bool request_post(Store *store, const Request *request, Error *err)
{
    g_autoptr(cJSON) json = cJSON_CreateObject();
    json_add_int(json, "format", REQUEST_FORMAT);
    json_add_string(json, "id", request->id);
    json_add_string(json, "kind", kind_words[request->kind]);
    json_add_strings(json, "tables", request->tables);
    json_add_int(json, "after", request->after);
    json_add_flag(json, "repair", request->repair);
    if (request->scope != NULL)
        cJSON_AddItemToObject(json, "scope", scope_to_json(request->scope));
    g_autofree char *text = json_print(json);
    g_autofree char *key = request_key(request->id);
    return store_put(store, key, text, strlen(text), NULL, err);
}

static Request *request_parse(const char *key, const GString *text, Error *err)
{
    g_autoptr(cJSON) json = json_parse(text->str, text->len, err);
    if (json == NULL || !format_is_known(json, REQUEST_FORMAT, err))
        return NULL;
    const char *id = json_string(json, "id");
    int kind = word_index(kind_words, json_string(json, "kind"), -1);
    g_autofree char *own_key = is_plain_word(id) ? request_key(id) : NULL;
    if (kind < 0 || g_strcmp0(own_key, key) != 0) {
        error_set(err, ERROR_DECISION, "it has no known kind, or another's id");
        return NULL;
    }
    Request *request = g_new0(Request, 1);
    request->id = g_strdup(id);
    request->kind = (RequestKind)kind;
    request->tables = json_strings(json, "tables");
    request->after = json_int(json, "after", 0);
    request->repair = json_flag(json, "repair");
    request->scope = scope_from_json(json_get(json, "scope"));
    return request;
}

GPtrArray *request_list(Store *store, Error *err)
{
    g_autoptr(GPtrArray) entries = store_list(store, REQUEST_PREFIX, NULL, 0, err);
    if (entries == NULL)
        return NULL;
    g_autoptr(GPtrArray) requests = g_ptr_array_new_with_free_func((GDestroyNotify)request_free);
    for (guint i = 0; i < entries->len; i++) {
        const StoreEntry *entry = entries->pdata[i];
        g_auto(StoreObject) object = {0};
        bool read = store_get(store, entry->key, REQUEST_MAX_BYTES, &object, err);
        if (!read && err->kind != ERROR_DECISION)
            return NULL;
        if (read && object.body == NULL)
            continue;
        Request *request = read ? request_parse(entry->key, object.body, err) : NULL;
        if (request != NULL)
            g_ptr_array_add(requests, request);
        else
            log_warning("passing over %s: %s", entry->key, err->message);
    }
    return g_steal_pointer(&requests);
}
