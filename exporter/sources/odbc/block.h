/* Rows as an ODBC driver returns them, and how they are fetched from a statement. */
#pragma once

#include "common/base/error.h"
#include "common/batch/csv.h"

#include <sql.h>
#include <sqlext.h>

typedef enum {
    FETCH_BYTES,  /* as SQL_C_CHAR */
    FETCH_UTF16,  /* arrives as UTF-8, which is invalid if the UTF-16 was */
    FETCH_BINARY, /* arrives as hex */
    FETCH_DOUBLE, /* arrives as the bytes of a double */
    /* Only last: how many bytes take any of the row's values in one piece. Arrives as NULL. */
    FETCH_ROOM,
} FetchKind;

typedef struct {
    FetchKind kind;
    size_t width; /* the most bytes that the driver can return; 0 if there is no telling */
} Fetch;

/* Once sealed, every value is followed by a terminator. */
typedef struct {
    size_t rows, columns;
    GArray *cells; /* Cell, row by row */
    GString *bytes;
} Block;

Block *block_new(size_t columns);
void block_free(Block *block);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Block, block_free)

/* Adds the next cell; NULL is SQL's. */
void block_add(Block *block, const char *data, size_t size);
void block_seal(Block *block);

static inline const Cell *block_row(const Block *block, size_t row)
{
    return &g_array_index(block->cells, Cell, row * block->columns);
}

/* NULL and 0 for SQL's NULL. */
const char *block_text(const Block *block, size_t row, size_t column);
int64_t block_int(const Block *block, size_t row, size_t column);

/* Fetches many rows in a call where every width is known, and otherwise each value whole. */
typedef struct Fetcher Fetcher;

Fetcher *fetcher_new(SQLHSTMT statement, const Fetch *fetches, size_t count);
void fetcher_free(Fetcher *fetcher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fetcher, fetcher_free)

/* Adds at least one row to the block, or sets `*ended`. */
bool fetcher_next(Fetcher *fetcher, Block *block, bool *ended, Error *err);
