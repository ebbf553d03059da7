/* One JSON object a line, whose keys name columns. */
#include "importer/load/json_scan.h"
#include "importer/load/reader.h"

#include <string.h>

#define MOST_SPELLINGS 65536

typedef struct {
    Reader reader;
    Reading *reading;
    int64_t line;
    GString *text; /* of the line, as far as it has come */
    GString *key;
    GHashTable *columns; /* a key as it is spelled -> int */
    Field *record;
    GString *values; /* that the record points into, each with a terminator */
} JsonlReader;

static bool find_column(JsonlReader *jsonl, int *column, Error *err)
{
    const int *known = g_hash_table_lookup(jsonl->columns, jsonl->key->str);
    if (known != NULL) {
        *column = *known;
        return true;
    }
    if (!reading_name(jsonl->reading, jsonl->key->str, column, err))
        return false;
    if (g_hash_table_size(jsonl->columns) < MOST_SPELLINGS && jsonl->key->len < 256)
        g_hash_table_insert(jsonl->columns, g_strdup(jsonl->key->str),
                            g_memdup2(column, sizeof *column));
    return true;
}

static bool scan_field(const char **at, const Type *type, GString *values, Field *field)
{
    json_skip_space(at);
    const char *start = *at;
    bool is_text = *start == '"' && type->kind != TYPE_JSON;
    size_t offset = values->len;
    if (!(is_text ? json_scan_string(at, values) : json_scan_value(at)) &&
        !(type->kind != TYPE_JSON && json_scan_not_finite(start, at)))
        return false;
    if (!is_text && *start != 'n')
        g_string_append_len(values, start, *at - start);
    FieldKind kind = *start == 'n' ? FIELD_NULL : FIELD_JSON;
    *field = (Field){is_text ? FIELD_TEXT : kind, values->str + offset, values->len - offset};
    g_string_append_c(values, '\0');
    return true;
}

static bool invalid_json(const JsonlReader *jsonl, const char *at, Error *err)
{
    if (*at == '\0')
        error_set(err, ERROR_FAILED, "the JSON object does not end on its line");
    else
        error_set(err, ERROR_FAILED, "invalid JSON at character %ld, before '%.20s'",
                  g_utf8_pointer_to_offset(jsonl->text->str, at) + 1, at);
    return error_hint(err, "JSON Lines has one whole object on each line, with no comma after it. "
                           "A string cannot hold \\u0000.");
}

static bool read_member(JsonlReader *jsonl, const char **at, Error *err)
{
    int column = 0;
    if (!json_scan_string(at, g_string_truncate(jsonl->key, 0)) || !json_take(at, ':'))
        return invalid_json(jsonl, *at, err);
    if (!find_column(jsonl, &column, err))
        return false;
    if (column == COLUMN_IGNORED)
        return json_scan_not_finite(*at, at) || json_scan_value(at) ||
               invalid_json(jsonl, *at, err);
    const TableColumn *target = jsonl->reading->table->columns[column];
    if (jsonl->record[column].kind != FIELD_ABSENT)
        return error_set(err, ERROR_FAILED, "the object names column \"%s\" twice", target->name);
    return scan_field(at, &target->type, jsonl->values, &jsonl->record[column]) ||
           invalid_json(jsonl, *at, err);
}

static bool read_object(JsonlReader *jsonl, const char *at, Error *err)
{
    memset(jsonl->record, 0, jsonl->reading->table->column_count * sizeof *jsonl->record);
    /* The values are shorter than their line, so the buffer cannot move while it fills. */
    g_string_truncate(g_string_set_size(jsonl->values, jsonl->text->len), 0);
    if (!json_take(&at, '{'))
        return invalid_json(jsonl, at, err);
    if (!json_take(&at, '}')) {
        do {
            if (!read_member(jsonl, &at, err))
                return false;
        } while (json_take(&at, ','));
        if (!json_take(&at, '}'))
            return invalid_json(jsonl, at, err);
    }
    json_skip_space(&at);
    return *at == '\0' || invalid_json(jsonl, at, err);
}

static bool end_line(Reader *reader, Error *err)
{
    JsonlReader *jsonl = (JsonlReader *)reader;
    const char *at = jsonl->text->str;
    json_skip_space(&at);
    if (*at != '\0' && !read_object(jsonl, at, err))
        return error_at_line(err, jsonl->line);
    if (*at != '\0' &&
        !jsonl->reading->take(jsonl->reading->context, jsonl->record, jsonl->line, err))
        return false;
    jsonl->line++;
    g_string_truncate(jsonl->text, 0);
    return true;
}

static bool write_text(Reader *reader, const char *text, size_t size, Error *err)
{
    JsonlReader *jsonl = (JsonlReader *)reader;
    for (const char *end = text + size; text < end;) {
        const char *feed = memchr(text, '\n', (size_t)(end - text));
        g_string_append_len(jsonl->text, text, (feed != NULL ? feed : end) - text);
        if (jsonl->text->len > LOAD_MAX_ROW)
            return error_row_too_long(err, jsonl->line);
        if (feed == NULL)
            break;
        if (!end_line(reader, err))
            return false;
        text = feed + 1;
    }
    return true;
}

static void release(Reader *reader)
{
    JsonlReader *jsonl = (JsonlReader *)reader;
    g_string_free(jsonl->values, true);
    g_free(jsonl->record);
    g_hash_table_unref(jsonl->columns);
    g_string_free(jsonl->key, true);
    g_string_free(jsonl->text, true);
    g_free(jsonl);
}

Reader *jsonl_reader_new(Reading *reading)
{
    JsonlReader *jsonl = g_new(JsonlReader, 1);
    *jsonl = (JsonlReader){
        .reader = {write_text, end_line, release},
        .reading = reading,
        .line = 1,
        .text = g_string_new(NULL),
        .key = g_string_new(NULL),
        .columns = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .record = g_new0(Field, reading->table->column_count),
        .values = g_string_new(NULL),
    };
    return &jsonl->reader;
}
