/* Puts each CSV field under the column that its header names. */
#include "common/base/log.h"
#include "importer/load/csv_rows.h"

#include <inttypes.h>
#include <string.h>

/* A field with no header, which must stay empty. */
#define COLUMN_NAMELESS (-3)

typedef struct {
    Reader reader;
    Reading *reading;
    const char *file;
    CsvRows *rows;
    int64_t header_line;
    char **header; /* NULL until it is read */
    int *columns;  /* for each field of the header */
    size_t width;  /* up to the header's last name */
    Field *record;
} CsvReader;

static bool read_header(CsvReader *csv, const Field *fields, size_t count, Error *err)
{
    Reading *reading = csv->reading;
    csv->header = g_new0(char *, count + 1);
    csv->columns = g_new0(int, count);
    bool ignores_nameless =
        load_table_match(reading->table, reading->ignored, "") == COLUMN_IGNORED;
    for (size_t i = 0; i < count; i++) {
        int *column = &csv->columns[i];
        csv->header[i] = g_strdup(fields[i].text);
        if (field_is_blank(&fields[i]) && !ignores_nameless) {
            *column = COLUMN_NAMELESS;
            continue;
        }
        if (!reading_name(reading, fields[i].text, column, err))
            return false;
        if (*column >= 0 && csv->record[*column].kind != FIELD_ABSENT)
            return error_set(err, ERROR_FAILED, "the header names column \"%s\" twice",
                             reading->table->columns[*column]->name);
        if (*column >= 0)
            csv->record[*column].kind = FIELD_NULL;
        csv->width = i + 1;
    }
    return true;
}

/* As where files were joined. In a single column, the same word may well be a value. */
static bool repeats_header(const CsvReader *csv, const Field *fields)
{
    for (size_t i = 0; i < csv->width; i++) {
        const char *text = fields[i].text;
        text += g_str_has_prefix(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
        if (strcmp(text, csv->header[i]) != 0)
            return false;
    }
    return csv->width > 1;
}

static bool fill_record(CsvReader *csv, const Field *fields, size_t count, Error *err)
{
    bool fits = count >= csv->width;
    for (size_t i = csv->width; fits && i < count; i++)
        fits = field_is_blank(&fields[i]);
    if (!fits) {
        error_set(err, ERROR_FAILED, "the row has %zu field%s, but the header has %zu", count,
                  count == 1 ? "" : "s", csv->width);
        return error_hint(err, "Put a value that holds the delimiter in quotes, remove a line that "
                               "is no row, or name another delimiter with --delimiter.");
    }
    for (size_t i = 0; i < csv->width; i++) {
        if (csv->columns[i] >= 0) {
            csv->record[csv->columns[i]] = fields[i];
        } else if (csv->columns[i] == COLUMN_NAMELESS && !field_is_blank(&fields[i])) {
            error_set(err, ERROR_FAILED, "field %zu has a value, but no name in the header", i + 1);
            return error_hint(err, "Name it, or leave such fields out with --ignore \"\".");
        }
    }
    return true;
}

static bool take_row(void *context, const Field *fields, size_t count, int64_t line, Error *err)
{
    CsvReader *csv = context;
    if (line < csv->header_line)
        return true;
    if (csv->header == NULL)
        return read_header(csv, fields, count, err) || error_at_line(err, line);
    if (!fill_record(csv, fields, count, err))
        return error_at_line(err, line);
    if (!repeats_header(csv, fields))
        return csv->reading->take(csv->reading->context, csv->record, line, err);
    if (!csv->reading->quiet)
        log_info("%s: line %" PRId64 " repeats the header, and is passed over", csv->file, line);
    return true;
}

static bool write_text(Reader *reader, const char *text, size_t size, Error *err)
{
    return csv_rows_write(((CsvReader *)reader)->rows, text, size, err);
}

static bool finish(Reader *reader, Error *err)
{
    return csv_rows_finish(((CsvReader *)reader)->rows, err);
}

static void release(Reader *reader)
{
    CsvReader *csv = (CsvReader *)reader;
    csv_rows_free(csv->rows);
    g_strfreev(csv->header);
    g_free(csv->columns);
    g_free(csv->record);
    g_free(csv);
}

Reader *csv_reader_new(Reading *reading, const GString *start, const char *file, Error *err)
{
    CsvDialect dialect;
    bool has_title = false;
    if (!csv_find_header(reading, start, &dialect, &has_title, err))
        return NULL;
    if (has_title && !reading->quiet)
        log_info("%s: the header is on line %" PRId64 "; the text above it is passed over", file,
                 dialect.header_line);
    if (dialect.all_quoted && !reading->quiet && strstr(start->str, "\"\"") != NULL)
        log_info("%s: every field is in quotes, so \"\" counts as an empty field", file);
    reading->found_delimiter = dialect.delimiter;
    CsvReader *csv = g_new(CsvReader, 1);
    *csv = (CsvReader){
        .reader = {write_text, finish, release},
        .reading = reading,
        .file = file,
        .rows = csv_rows_new(dialect, take_row, csv),
        .header_line = dialect.header_line,
        .record = g_new0(Field, reading->table->column_count),
    };
    return &csv->reader;
}
