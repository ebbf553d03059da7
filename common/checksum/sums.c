#include "common/checksum/sums.h"

#include "common/batch/words.h"

#include <inttypes.h>

#define MOST_SPELLINGS 8

static const char *const engine_words[] = {"postgres", "redshift", NULL};

char *sums_print(const Bucket *buckets, size_t count)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < count; i++) {
        if (buckets[i].rows > 0)
            g_string_append_printf(text, "%" PRIx64 ":%" PRIx64, buckets[i].rows, buckets[i].sum);
        g_string_append_c(text, ',');
    }
    return g_string_free(text, false);
}

static bool parse_number(const char **text, char after, uint64_t *number)
{
    char *end = NULL;
    if (!g_ascii_isxdigit(**text))
        return false;
    *number = g_ascii_strtoull(*text, &end, 16);
    *text = end + 1;
    return *end == after;
}

Bucket *sums_parse(const char *text, size_t count)
{
    g_autofree Bucket *buckets = g_new0(Bucket, count);
    for (size_t i = 0; i < count; i++) {
        if (*text == ',')
            text++;
        else if (!parse_number(&text, ':', &buckets[i].rows) ||
                 !parse_number(&text, ',', &buckets[i].sum))
            return NULL;
    }
    return *text == '\0' ? g_steal_pointer(&buckets) : NULL;
}

void check_free(Check *check)
{
    if (check == NULL)
        return;
    g_free(check->id);
    for (size_t engine = 0; engine < ENGINE_COUNT; engine++)
        g_strfreev(check->sums[engine]);
    g_free(check);
}

cJSON *check_to_json(const Check *check)
{
    cJSON *json = cJSON_CreateObject();
    json_add_string(json, "id", check->id);
    json_add_int(json, "buckets", (int64_t)check->bucket_count);
    json_add_flag(json, "repair", check->repair);
    for (size_t engine = 0; engine < ENGINE_COUNT; engine++)
        json_add_strings(json, engine_words[engine], check->sums[engine]);
    return json;
}

/* 0 if it is not valid. */
static size_t bucket_count_in(const cJSON *json)
{
    int64_t count = json_int(json, "buckets", 0);
    return count > 0 && count <= MOST_BUCKETS ? (size_t)count : 0;
}

static bool sums_are_valid(char **sums, size_t bucket_count)
{
    if (*sums == NULL || g_strv_length(sums) > MOST_SPELLINGS)
        return false;
    for (; *sums != NULL; sums++) {
        g_autofree Bucket *buckets = sums_parse(*sums, bucket_count);
        if (buckets == NULL)
            return false;
    }
    return true;
}

Check *check_from_json(const cJSON *json)
{
    Check *check = g_new0(Check, 1);
    check->id = g_strdup(json_string(json, "id"));
    check->bucket_count = bucket_count_in(json);
    check->repair = json_flag(json, "repair");
    bool valid = is_plain_word(check->id) && check->bucket_count > 0;
    for (size_t engine = 0; engine < ENGINE_COUNT && valid; engine++) {
        char **sums = check->sums[engine] = json_strings(json, engine_words[engine]);
        valid = (sums == NULL) == (check->sums[0] == NULL) &&
                (sums == NULL || sums_are_valid(sums, check->bucket_count));
    }
    if (!valid)
        g_clear_pointer(&check, check_free);
    return check;
}

cJSON *scope_to_json(const Scope *scope)
{
    g_autofree char *chosen = g_malloc0(scope->bucket_count + 1);
    for (size_t i = 0; i < scope->bucket_count; i++)
        chosen[i] = scope->chosen[i] ? '1' : '0';
    cJSON *json = cJSON_CreateObject();
    json_add_string(json, "engine", engine_words[scope->engine]);
    json_add_string(json, "chosen", chosen);
    return json;
}

Scope *scope_from_json(const cJSON *json)
{
    const char *chosen = json_string(json, "chosen");
    int engine = word_index(engine_words, json_string(json, "engine"), -1);
    size_t count = chosen == NULL ? 0 : strspn(chosen, "01");
    if (engine < 0 || count == 0 || count > MOST_BUCKETS || chosen[count] != '\0' ||
        strchr(chosen, '1') == NULL)
        return NULL;
    Scope *scope = g_new0(Scope, 1);
    scope->engine = (Engine)engine;
    scope->bucket_count = count;
    for (size_t i = 0; i < count; i++)
        scope->chosen[i] = chosen[i] == '1';
    return scope;
}
