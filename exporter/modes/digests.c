#include "exporter/modes/digests.h"

#define STATE_PREFIX "state/digests/"

char *digests_new_folder(void)
{
    g_autofree char *noise = random_hex(8);
    return g_strconcat(STATE_PREFIX, noise, "/", NULL);
}

cJSON *digests_to_json(const Step *digests)
{
    cJSON *json = cJSON_CreateObject();
    json_add_string(json, "null_marker", digests->null_marker);
    cJSON *files = cJSON_AddArrayToObject(json, "files");
    for (guint i = 0; i < digests->files->len; i++)
        staged_file_to_json(digests->files->pdata[i], json_append_object(files));
    return json;
}

bool digests_from_json(const cJSON *json, Step *digests, Error *err)
{
    digests->null_marker = g_strdup(json_string(json, "null_marker"));
    const cJSON *files = json_get(json, "files"), *item = NULL;
    cJSON_ArrayForEach (item, files)
        if (!step_add_file_from_json(digests, item, err))
            return false;
    return true;
}

bool digests_sweep(Store *store, const cJSON *records, Error *err)
{
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    const cJSON *record = NULL, *file = NULL;
    cJSON_ArrayForEach (record, records) {
        const cJSON *files = json_get(json_get(record, "digests"), "files");
        cJSON_ArrayForEach (file, files)
            g_hash_table_add(listed, (char *)json_string(file, "key"));
    }
    g_autoptr(GPtrArray) entries = store_list(store, STATE_PREFIX, NULL, 0, err);
    if (entries == NULL)
        return false;
    g_autoptr(GPtrArray) spent = g_ptr_array_new();
    for (guint i = 0; i < entries->len; i++) {
        const StoreEntry *entry = entries->pdata[i];
        if (!g_hash_table_contains(listed, entry->key))
            g_ptr_array_add(spent, entry->key);
    }
    return spent->len == 0 ||
           store_remove(store, (const char *const *)spent->pdata, spent->len, err);
}
