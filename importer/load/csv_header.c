/* Finds the header, and with it the delimiter, by the table's own column names. */
#include "importer/load/csv_rows.h"

#include <inttypes.h>
#include <string.h>

#define DELIMITERS ",;\t|"
#define MOST_TITLE_ROWS 50
/* A title may be a label and its value; a wider row that is as full as the header is data. */
#define WIDEST_TITLE 2

typedef struct {
    CsvDialect dialect;
    size_t matches, filled;
    size_t fullest_above; /* the most filled fields in a row above it */
} Candidate;

typedef struct {
    const Reading *reading;
    CsvDialect dialect;
    size_t rows, fullest;
    Candidate best;
} Search;

static bool consider(void *context, const Field *fields, size_t count, int64_t line,
                     Error *err G_GNUC_UNUSED)
{
    Search *search = context;
    Candidate row = {.dialect = search->dialect, .fullest_above = search->fullest};
    row.dialect.header_line = line;
    bool all_padded = count > 1;
    for (size_t i = 0; i < count; i++) {
        if (field_is_blank(&fields[i]))
            continue;
        row.filled++;
        row.matches += load_table_match(search->reading->table, search->reading->ignored,
                                        fields[i].text) != COLUMN_UNKNOWN;
        all_padded = all_padded && (i == 0 || *fields[i].text == ' ');
    }
    row.dialect.padded = row.dialect.padded || (all_padded && row.filled > 1);
    if (row.matches > search->best.matches)
        search->best = row;
    search->fullest = MAX(search->fullest, row.filled);
    return ++search->rows <= MOST_TITLE_ROWS &&
           !(row.matches == row.filled && row.filled > WIDEST_TITLE);
}

static void try_dialect(Search *search, char delimiter, bool padded, const GString *start)
{
    search->dialect =
        (CsvDialect){.delimiter = delimiter, .padded = padded, .header_line = INT64_MAX};
    search->rows = search->fullest = 0;
    Error ignored;
    g_autoptr(CsvRows) rows = csv_rows_new(search->dialect, consider, search);
    if (csv_rows_write(rows, start->str, start->len, &ignored))
        csv_rows_finish(rows, &ignored);
}

/* Whether every field is in quotes, from the header on. libcsv does not tell. */
static bool quotes_all(const char *text, const CsvDialect *dialect)
{
    for (int64_t line = 1; line < dialect->header_line && *text != '\0'; text++)
        line += *text == '\n' || (*text == '\r' && text[1] != '\n');
    bool inside = false;
    for (const char *at = text; *at != '\0'; at++) {
        inside ^= *at == '"';
        if (inside || *at == '"' || *at == '\r' || *at == '\n')
            continue;
        if (*at != dialect->delimiter || at == text || at[-1] != '"' || strchr("\"", at[1]) == NULL)
            return false;
    }
    return true;
}

bool csv_find_header(const Reading *reading, const GString *start, CsvDialect *dialect,
                     bool *has_title, Error *err)
{
    Search search = {.reading = reading};
    char given[] = {reading->delimiter, '\0'};
    for (const char *delimiter = *given != '\0' ? given : DELIMITERS; *delimiter; delimiter++) {
        try_dialect(&search, *delimiter, false, start);
        try_dialect(&search, *delimiter, *delimiter != ' ', start);
    }
    const Candidate *best = &search.best;
    if (best->matches == 0) {
        error_set(err, ERROR_FAILED, "no header names a column of table %s, such as \"%s\"",
                  reading->table->label, reading->table->columns[0]->name);
        return error_hint(err, "Add a line of column names, or name the character between them "
                               "with --delimiter. JSON Lines must begin with its first object.");
    }
    if (best->fullest_above > WIDEST_TITLE && best->fullest_above >= best->filled) {
        error_set(err, ERROR_FAILED, "there is data above the header on line %" PRId64,
                  best->dialect.header_line);
        return error_hint(err, "Move the header up, or remove those rows.");
    }
    *dialect = best->dialect;
    dialect->all_quoted = quotes_all(start->str, dialect);
    *has_title = best->fullest_above > 0;
    return true;
}
