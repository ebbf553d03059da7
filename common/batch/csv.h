/* The one CSV dialect of staged files (docs/formats.md). Users' own files are another matter. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* One file's row may not be longer than this, which is also PostgreSQL's limit. */
#define CSV_MAX_ROW ((size_t)1 << 30)

typedef enum { CELL_VALUE, CELL_NULL, CELL_UNCHANGED } CellState;

/* Borrowed text with no terminator. */
typedef struct {
    const char *data;
    uint32_t size;
    CellState state;
} Cell;

static inline Cell cell_of(const char *data, size_t size)
{
    return (Cell){.data = data, .size = (uint32_t)size, .state = CELL_VALUE};
}

#define NULL_CELL ((Cell){.state = CELL_NULL})

/* 0 for a cell that is no number. */
int64_t cell_to_int(Cell cell);

/* Appends the cells and a line feed. Any cell that is no value is written as the marker. */
void csv_append_row(GString *out, const Cell *cells, size_t count, Cell marker);
/* The length of the first row with its line feed, or 0 if it is not all there yet. */
size_t csv_row_length(const char *data, size_t size);
/*
 * Splits one row, line feed included, into exactly `count` cells, or returns false. Cells point
 * into the row, or into `scratch` where quotes had to be undoubled. With no scratch they stay
 * doubled.
 */
bool csv_split(const char *row, size_t size, Cell marker, Cell *cells, size_t count,
               GString *scratch);
