/*
 * cJSON made safe: parsing is serialised and strict, lookups are case-sensitive, and 64-bit
 * integers never pass through a double that would round them. Row data never comes here.
 */
#pragma once

#include "common/base/error.h"

#include <cJSON.h>
#include <stdint.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(cJSON, cJSON_Delete)

/* Refuses invalid UTF-8, NUL (raw or escaped) and trailing text, with ERROR_FAILED. */
cJSON *json_parse(const char *text, size_t size, Error *err);
/* Compact text; free it with g_free. */
char *json_print(const cJSON *value);

/* Lookups accept a NULL object, and give NULL, false or the fallback for an absent or wrong type.
 */
cJSON *json_get(const cJSON *object, const char *key);
const char *json_string(const cJSON *object, const char *key);
bool json_flag(const cJSON *object, const char *key);
int64_t json_int(const cJSON *object, const char *key, int64_t fallback);
/* The strings of an array, as a vector to free with g_strfreev; NULL if any is no string. */
char **json_strings(const cJSON *object, const char *key);

/* Adds nothing for NULL. */
void json_add_string(cJSON *object, const char *key, const char *value);
/* Adds nothing for false. */
void json_add_flag(cJSON *object, const char *key, bool value);
/* Adds a number, or a string of digits where a reader's double could round it. */
void json_add_int(cJSON *object, const char *key, int64_t value);
/* Adds nothing for NULL. */
void json_add_strings(cJSON *object, const char *key, char *const *values);
/* Appends an empty object to an array, and returns it. */
cJSON *json_append_object(cJSON *array);
