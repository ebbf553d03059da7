/*
 * All the files of one load as one run of rows, with a cell for each of the table's columns. Memory
 * does not grow with the files: where a value has two readings, the rows after it are surveyed for
 * the column's habit, and the file is read once more.
 */
#pragma once

#include "importer/load/value.h"

typedef struct {
    char delimiter; /* 0 to find it */
    char **nulls;   /* NULL: an empty field without quotes */
    char **ignored;
    DateFormat date_format;
    Habit decimal;
    bool rounds;
} FileOptions;

typedef struct {
    const LoadTable *table;
    const FileOptions *options;
    GPtrArray *inputs;  /* Input */
    const bool *is_key; /* for each column */
    /* Results. */
    bool *named;      /* for each column, whether any file names it */
    bool named_early; /* a header has settled `named` by the first row */
    int64_t count;
    bool read_before;
} Rows;

/* The origin is a number that rises from row to row, and tells its file and line. */
typedef bool RowTaker(void *context, const Cell *cells, int64_t origin, Error *err);

bool rows_read(Rows *rows, RowTaker *take, void *context, Error *err);
/* "file: line N"; the caller frees it. */
char *rows_origin_text(const Rows *rows, int64_t origin);
/* Puts that before the message, and returns false. */
bool rows_blame(const Rows *rows, int64_t origin, Error *err);
int64_t origin_line(int64_t origin);
