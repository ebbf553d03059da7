/* Splits a file's text into records, as CSV or as JSON Lines, whichever its first lines show. */
#pragma once

#include "importer/load/input.h"
#include "importer/load/table.h"

#define LOAD_MAX_ROW ((size_t)16 << 20)

typedef enum {
    FIELD_ABSENT, /* the record does not name this column */
    FIELD_NULL,
    FIELD_TEXT, /* as a person may write any type */
    FIELD_JSON, /* a JSON value's own text */
} FieldKind;

typedef struct {
    FieldKind kind;
    const char *text; /* with a terminator */
    size_t size;
} Field;

typedef struct {
    const LoadTable *table;
    char delimiter; /* 0 to find it */
    char **ignored; /* names in the file to pass over; may be NULL */
    bool quiet;     /* the file has been read before */
    /* `fields` has one for each of the table's columns, valid during the call. */
    bool (*take)(void *context, const Field *fields, int64_t line, Error *err);
    void *context;
    /* Results. */
    char found_delimiter; /* 0 for JSON Lines */
    bool *named;          /* set for each column that the file names */
} Reading;

/* A message names the line, but not the file. */
bool read_records(Input *input, Reading *reading, Error *err);

/* What each format provides. It gets the text from its first byte, and then a call to `finish`. */
typedef struct Reader Reader;
struct Reader {
    bool (*write)(Reader *reader, const char *text, size_t size, Error *err);
    bool (*finish)(Reader *reader, Error *err);
    void (*free)(Reader *reader);
};

/* `start` is as much of the text as the search for the header may use. */
Reader *csv_reader_new(Reading *reading, const GString *start, const char *file, Error *err);
Reader *jsonl_reader_new(Reading *reading);

/* For the formats: finds the column for a name in the file, or COLUMN_IGNORED, and notes it. */
bool reading_name(Reading *reading, const char *name, int *column, Error *err);
/* Puts the line before the message, and returns false. */
bool error_at_line(Error *err, int64_t line);
bool error_row_too_long(Error *err, int64_t line);
