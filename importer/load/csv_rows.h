/* libcsv, with rows gathered and lines counted. A row with nothing but blanks is passed over. */
#pragma once

#include "importer/load/reader.h"

typedef struct CsvRows CsvRows;

/* An empty field is FIELD_NULL unless its quotes set it apart; its text is "". */
typedef bool CsvRowTaker(void *context, const Field *fields, size_t count, int64_t line,
                         Error *err);

typedef struct {
    char delimiter;
    bool padded;         /* blanks around a field are not part of it */
    bool all_quoted;     /* so "" is the file's only way to write no value */
    int64_t header_line; /* up to here, misplaced quotes are tolerated */
} CsvDialect;

CsvRows *csv_rows_new(CsvDialect dialect, CsvRowTaker *take, void *context);
void csv_rows_free(CsvRows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CsvRows, csv_rows_free)

bool csv_rows_write(CsvRows *rows, const char *text, size_t size, Error *err);
bool csv_rows_finish(CsvRows *rows, Error *err);
bool field_is_blank(const Field *field);

/* Finds the row that names the most columns, trying each usual delimiter unless one is given. */
bool csv_find_header(const Reading *reading, const GString *start, CsvDialect *dialect,
                     bool *has_title, Error *err);
