#include "exporter/sources/postgres/labels.h"

#include "common/base/json.h"

#include <string.h>

/* A label has up to 63 bytes in the server's encoding, and may grow fourfold in UTF-8. */
#define LABEL_ROOM 256

GHashTable *labels_parse(const char *json)
{
    Error ignored;
    g_autoptr(cJSON) list = json == NULL ? NULL : json_parse(json, strlen(json), &ignored);
    if (list == NULL)
        return NULL;
    GHashTable *labels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const cJSON *label;
    cJSON_ArrayForEach (label, list)
        g_hash_table_add(labels, g_strdup(label->valuestring));
    return labels;
}

/* Reads one element of an array, and returns what follows it. */
static const char *read_element(const char *at, const char *end, char *label)
{
    bool quoted = *at == '"';
    size_t size = 0;
    for (at += quoted; at < end && (quoted ? *at != '"' : *at != ',' && *at != '}'); at++) {
        at += *at == '\\' && at + 1 < end;
        if (size + 1 < LABEL_ROOM)
            label[size++] = *at;
    }
    label[size] = '\0';
    return at + (quoted && at < end);
}

bool labels_explain(GHashTable *labels, Cell value)
{
    char label[LABEL_ROOM];
    if (value.state != CELL_VALUE)
        return true;
    if (value.size < LABEL_ROOM) {
        *(char *)mempcpy(label, value.data, value.size) = '\0';
        if (g_hash_table_contains(labels, label))
            return true;
    }
    const char *end = value.data + value.size;
    const char *at = memchr(value.data, '{', value.size);
    while (at != NULL && at < end) {
        if (*at == '{' || *at == '}' || *at == ',') {
            at++;
            continue;
        }
        bool quoted = *at == '"';
        at = read_element(at, end, label);
        if (!g_hash_table_contains(labels, label) && (quoted || strcmp(label, "NULL") != 0))
            return false;
    }
    return at != NULL;
}
