#include "importer/load/reader.h"

#include <inttypes.h>
#include <string.h>

#define START_SIZE ((size_t)256 << 10)
#define BLANKS " \t\r\n"

typedef struct {
    Reading *reading;
    const char *file;
    GString *start;
    Reader *reader; /* NULL while the start is gathered */
} Dispatch;

bool error_at_line(Error *err, int64_t line)
{
    return error_context(err, "line %" PRId64, line);
}

bool error_row_too_long(Error *err, int64_t line)
{
    error_set(err, ERROR_FAILED, "the row is longer than the limit of %zu MB", LOAD_MAX_ROW >> 20);
    error_hint(err, "Look for a quote that is never closed.");
    return error_at_line(err, line);
}

bool reading_name(Reading *reading, const char *name, int *column, Error *err)
{
    *column = load_table_match(reading->table, reading->ignored, name);
    if (*column == COLUMN_IGNORED)
        return true;
    if (*column == COLUMN_UNKNOWN) {
        load_table_unknown(reading->table, name, ERROR_FAILED, err);
    } else if (reading->table->columns[*column]->computed) {
        error_set(err, ERROR_FAILED,
                  "column \"%s\" takes no values, as the database generates them", name);
    } else {
        reading->named[*column] = true;
        return true;
    }
    return error_hint(
        err, "Change the file or the table, or leave it out with --ignore \"%.100s\".", name);
}

static bool choose_reader(Dispatch *dispatch, Error *err)
{
    const GString *start = dispatch->start;
    const char *first = start->str + strspn(start->str, BLANKS);
    if (*first == '\0' && start->len < START_SIZE)
        return error_set(err, ERROR_FAILED, "the file is empty");
    if (*first == '[' && first[1 + strspn(first + 1, BLANKS)] == '{') {
        error_set(err, ERROR_FAILED, "this is one JSON array, not JSON Lines");
        return error_hint(err, "Write one object a line, without the brackets and commas.");
    }
    dispatch->reader = *first == '{'
                           ? jsonl_reader_new(dispatch->reading)
                           : csv_reader_new(dispatch->reading, start, dispatch->file, err);
    return dispatch->reader != NULL &&
           dispatch->reader->write(dispatch->reader, start->str, start->len, err);
}

static bool take_text(void *context, const char *text, size_t size, Error *err)
{
    Dispatch *dispatch = context;
    if (dispatch->reader != NULL)
        return dispatch->reader->write(dispatch->reader, text, size, err);
    g_string_append_len(dispatch->start, text, (gssize)size);
    return dispatch->start->len < START_SIZE || choose_reader(dispatch, err);
}

bool read_records(Input *input, Reading *reading, Error *err)
{
    g_autoptr(GString) start = g_string_new(NULL);
    Dispatch dispatch = {.reading = reading, .file = input_name(input), .start = start};
    bool done = input_read(input, take_text, &dispatch, err) &&
                (dispatch.reader != NULL || choose_reader(&dispatch, err)) &&
                dispatch.reader->finish(dispatch.reader, err);
    if (dispatch.reader != NULL)
        dispatch.reader->free(dispatch.reader);
    return done;
}
