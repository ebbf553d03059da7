#include "common/base/json.h"

#include "common/base/thread.h"

#include <inttypes.h>
#include <string.h>

/* cJSON prints 15 digits exactly. */
#define LARGEST_EXACT INT64_C(999999999999999)

/* Every parse writes cJSON's global error record. */
static pthread_mutex_t parser = PTHREAD_MUTEX_INITIALIZER;

static bool has_escaped_nul(const char *text, size_t size)
{
    for (size_t i = 0; i + 5 < size; i++)
        if (text[i] == '\\' && memcmp(text + ++i, "u0000", 5) == 0)
            return true;
    return false;
}

cJSON *json_parse(const char *text, size_t size, Error *err)
{
    if (!g_utf8_validate_len(text, size, NULL) || has_escaped_nul(text, size)) {
        error_set(err, ERROR_FAILED, "invalid JSON: not UTF-8 text");
        return NULL;
    }
    LOCKED(&parser);
    const char *end = text;
    g_autoptr(cJSON) value = cJSON_ParseWithLengthOpts(text, size, &end, false);
    while (value != NULL && end < text + size && g_ascii_isspace(*end))
        end++;
    if (value == NULL || end != text + size) {
        error_set(err, ERROR_FAILED, "invalid JSON at byte %td", end - text);
        return NULL;
    }
    return g_steal_pointer(&value);
}

char *json_print(const cJSON *value)
{
    return cJSON_PrintUnformatted(value);
}

cJSON *json_get(const cJSON *object, const char *key)
{
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

const char *json_string(const cJSON *object, const char *key)
{
    return cJSON_GetStringValue(json_get(object, key));
}

bool json_flag(const cJSON *object, const char *key)
{
    return cJSON_IsTrue(json_get(object, key));
}

int64_t json_int(const cJSON *object, const char *key, int64_t fallback)
{
    const cJSON *item = json_get(object, key);
    gint64 value = 0;
    if (cJSON_IsString(item) &&
        g_ascii_string_to_signed(item->valuestring, 10, INT64_MIN, INT64_MAX, &value, NULL))
        return value;
    if (cJSON_IsNumber(item) && ABS(item->valuedouble) <= (double)LARGEST_EXACT)
        return (int64_t)item->valuedouble;
    return fallback;
}

char **json_strings(const cJSON *object, const char *key)
{
    const cJSON *array = json_get(object, key);
    if (!cJSON_IsArray(array))
        return NULL;
    g_auto(GStrv) values = g_new0(char *, (size_t)cJSON_GetArraySize(array) + 1);
    char **next = values;
    for (const cJSON *item = array->child; item != NULL; item = item->next) {
        if (!cJSON_IsString(item))
            return NULL;
        *next++ = g_strdup(item->valuestring);
    }
    return g_steal_pointer(&values);
}

void json_add_string(cJSON *object, const char *key, const char *value)
{
    if (value != NULL)
        cJSON_AddStringToObject(object, key, value);
}

void json_add_flag(cJSON *object, const char *key, bool value)
{
    if (value)
        cJSON_AddTrueToObject(object, key);
}

void json_add_int(cJSON *object, const char *key, int64_t value)
{
    if (value >= -LARGEST_EXACT && value <= LARGEST_EXACT) {
        cJSON_AddNumberToObject(object, key, (double)value);
        return;
    }
    char digits[24];
    g_snprintf(digits, sizeof digits, "%" PRId64, value);
    cJSON_AddStringToObject(object, key, digits);
}

void json_add_strings(cJSON *object, const char *key, char *const *values)
{
    if (values == NULL)
        return;
    cJSON *array = cJSON_AddArrayToObject(object, key);
    for (; *values != NULL; values++)
        cJSON_AddItemToArray(array, cJSON_CreateString(*values));
}

cJSON *json_append_object(cJSON *array)
{
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}
