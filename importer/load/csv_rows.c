#include "importer/load/csv_rows.h"

#include <csv.h>
#include <string.h>

#define MOST_FIELDS 16384
#define BUFFER_STEP (1 << 16)
#define OPTIONS (CSV_REPALL_NL | CSV_EMPTY_IS_NULL | CSV_STRICT_FINI)

struct CsvRows {
    struct csv_parser parser;
    CsvDialect dialect;
    CsvRowTaker *take;
    void *context;
    Error *err;
    bool failed;
    int64_t line; /* where the row began */
    bool after_carriage_return;
    GString *texts; /* the row's fields, each with a terminator */
    size_t count;
    Field fields[MOST_FIELDS];
};

static int is_never_space(unsigned char letter G_GNUC_UNUSED)
{
    return false;
}

static int is_space(unsigned char letter)
{
    return letter == ' ';
}

CsvRows *csv_rows_new(CsvDialect dialect, CsvRowTaker *take, void *context)
{
    CsvRows *rows = g_new0(CsvRows, 1);
    csv_init(&rows->parser, OPTIONS | CSV_STRICT);
    csv_set_delim(&rows->parser, (unsigned char)dialect.delimiter);
    csv_set_blk_size(&rows->parser, BUFFER_STEP);
    csv_set_space_func(&rows->parser, dialect.padded ? is_space : is_never_space);
    rows->dialect = dialect;
    rows->take = take;
    rows->context = context;
    rows->line = 1;
    rows->texts = g_string_new(NULL);
    return rows;
}

void csv_rows_free(CsvRows *rows)
{
    csv_free(&rows->parser);
    g_string_free(rows->texts, true);
    g_free(rows);
}

bool field_is_blank(const Field *field)
{
    return field->size == 0 ||
           (g_ascii_isspace(*field->text) && field->text[strspn(field->text, " \t")] == '\0');
}

static void end_field(void *text, size_t size, void *context)
{
    CsvRows *rows = context;
    if (rows->failed)
        return;
    if (rows->count == MOST_FIELDS) {
        error_set(rows->err, ERROR_FAILED, "the row has more than %d fields", MOST_FIELDS);
        rows->failed = !error_at_line(rows->err, rows->line);
        return;
    }
    bool is_null = text == NULL || (size == 0 && rows->dialect.all_quoted);
    rows->fields[rows->count++] = (Field){is_null ? FIELD_NULL : FIELD_TEXT, NULL, size};
    size_t start = rows->texts->len;
    g_string_set_size(rows->texts, start + size + 1);
    if (text != NULL)
        memcpy(rows->texts->str + start, text, size);
    rows->texts->str[start + size] = '\0';
}

static void end_row(int terminator, void *context)
{
    CsvRows *rows = context;
    bool blank = true;
    const char *text = rows->texts->str;
    for (Field *field = rows->fields; field < rows->fields + rows->count; field++) {
        field->text = text;
        text += field->size + 1;
        blank = blank && field_is_blank(field);
    }
    if (!blank && !rows->failed)
        rows->failed = !rows->take(rows->context, rows->fields, rows->count, rows->line, rows->err);

    for (const char *at = rows->texts->str; (at = memchr(at, '\n', (size_t)(text - at))); at++)
        rows->line++;
    rows->line += !(terminator == '\n' && rows->after_carriage_return && rows->count == 0);
    rows->after_carriage_return = terminator == '\r';
    rows->count = 0;
    g_string_truncate(rows->texts, 0);
}

static bool bad_quotes(const CsvRows *rows, const char *fault, Error *err)
{
    error_set(err, ERROR_FAILED, "%s", fault);
    error_hint(err, "A field in quotes ends with a quote, and a quote inside it is written twice.");
    return error_at_line(err, rows->line);
}

/* A quote in the middle of an unquoted field, as in 5" disk, can only be text. */
static bool take_stray_byte(CsvRows *rows, const char *byte, Error *err)
{
    if (rows->parser.quoted && rows->line >= rows->dialect.header_line)
        return bad_quotes(rows, "text follows a field's closing quote", err);
    csv_set_opts(&rows->parser, OPTIONS);
    csv_parse(&rows->parser, byte, 1, end_field, end_row, rows);
    csv_set_opts(&rows->parser, OPTIONS | CSV_STRICT);
    return true;
}

bool csv_rows_write(CsvRows *rows, const char *text, size_t size, Error *err)
{
    rows->err = err;
    for (size_t done = 0; done < size && !rows->failed;) {
        done += csv_parse(&rows->parser, text + done, size - done, end_field, end_row, rows);
        if (done < size && !rows->failed && !take_stray_byte(rows, text + done++, err))
            return false;
    }
    return !rows->failed && (rows->texts->len + rows->parser.entry_pos <= LOAD_MAX_ROW ||
                             error_row_too_long(err, rows->line));
}

bool csv_rows_finish(CsvRows *rows, Error *err)
{
    rows->err = err;
    if (csv_fini(&rows->parser, end_field, end_row, rows) != 0)
        return bad_quotes(rows, "a quote is never closed", err);
    return !rows->failed;
}
