#include "exporter/sources/odbc/block.h"

#include "common/base/digest.h"
#include "exporter/sources/odbc/fault.h"

#include <string.h>

#define BOUND_BYTES ((size_t)2 << 20)
#define MOST_BOUND_ROWS 1024
#define WIDEST_BOUND ((size_t)64 << 10)
#define PIECE_BYTES ((size_t)16 << 10)

typedef struct {
    FetchKind kind;
    size_t stride;
    char *values;
    SQLLEN *lengths;
} Binding;

struct Fetcher {
    SQLHSTMT statement;
    Binding *columns;
    size_t count;
    size_t bound; /* drivers allow SQLGetData only after the last bound column */
    SQLULEN fetched;
    GString *whole;
    GIConv from_utf16;
};

static const struct {
    SQLSMALLINT c_type;
    size_t terminator;
} kinds[] = {
    [FETCH_BYTES] = {SQL_C_CHAR, 1},
    [FETCH_UTF16] = {SQL_C_WCHAR, 2},
    [FETCH_BINARY] = {SQL_C_BINARY, 0},
    [FETCH_DOUBLE] = {SQL_C_DOUBLE, 0},
};

Block *block_new(size_t columns)
{
    Block *block = g_new0(Block, 1);
    block->columns = columns;
    block->cells = g_array_new(false, false, sizeof(Cell));
    block->bytes = g_string_new(NULL);
    return block;
}

void block_free(Block *block)
{
    if (block == NULL)
        return;
    g_array_unref(block->cells);
    g_string_free(block->bytes, true);
    g_free(block);
}

/* The cell is what has been appended since `start`. */
static void close_cell(Block *block, size_t start)
{
    Cell cell = cell_of(NULL, block->bytes->len - start);
    g_string_append_c(block->bytes, '\0');
    g_array_append_val(block->cells, cell);
}

void block_add(Block *block, const char *data, size_t size)
{
    if (data == NULL) {
        g_array_append_vals(block->cells, &NULL_CELL, 1);
        return;
    }
    size_t start = block->bytes->len;
    g_string_append_len(block->bytes, data, (gssize)size);
    close_cell(block, start);
}

void block_seal(Block *block)
{
    const char *next = block->bytes->str;
    for (guint i = 0; i < block->cells->len; i++) {
        Cell *cell = &g_array_index(block->cells, Cell, i);
        if (cell->state == CELL_VALUE) {
            cell->data = next;
            next += cell->size + 1;
        }
    }
    block->rows = block->columns == 0 ? 0 : block->cells->len / block->columns;
}

const char *block_text(const Block *block, size_t row, size_t column)
{
    return column < block->columns ? block_row(block, row)[column].data : NULL;
}

int64_t block_int(const Block *block, size_t row, size_t column)
{
    const char *text = block_text(block, row, column);
    return text == NULL ? 0 : g_ascii_strtoll(text, NULL, 10);
}

static size_t stride_of(Fetch fetch)
{
    return (fetch.width + kinds[fetch.kind].terminator + 7) / 8 * 8;
}

Fetcher *fetcher_new(SQLHSTMT statement, const Fetch *fetches, size_t count)
{
    Fetcher *fetcher = g_new0(Fetcher, 1);
    fetcher->statement = statement;
    fetcher->count = count;
    fetcher->columns = g_new0(Binding, count);
    fetcher->whole = g_string_new(NULL);
    fetcher->fetched = 1;
    size_t row_bytes = 1;
    for (size_t i = 0; i < count; i++) {
        fetcher->columns[i].kind = fetches[i].kind;
        if (fetches[i].kind == FETCH_UTF16 && fetcher->from_utf16 == NULL)
            fetcher->from_utf16 = g_iconv_open("UTF-8", "UTF-16LE");
        if (fetcher->bound == i && fetches[i].width > 0 && fetches[i].width <= WIDEST_BOUND)
            row_bytes += stride_of(fetches[fetcher->bound++]);
    }
    size_t rows = fetcher->bound < count ? 1 : CLAMP(BOUND_BYTES / row_bytes, 1, MOST_BOUND_ROWS);
    if (rows > 1) {
        SQLSetStmtAttr(statement, SQL_ATTR_ROWS_FETCHED_PTR, &fetcher->fetched, 0);
        SQLSetStmtAttr(statement, SQL_ATTR_ROW_ARRAY_SIZE, GSIZE_TO_POINTER(rows), 0);
    }
    for (size_t i = 0; i < fetcher->bound; i++) {
        Binding *column = &fetcher->columns[i];
        column->stride = stride_of(fetches[i]);
        column->values = g_malloc(rows * column->stride);
        column->lengths = g_new(SQLLEN, rows);
        SQLRETURN result = SQLBindCol(statement, (SQLUSMALLINT)(i + 1), kinds[column->kind].c_type,
                                      column->values, (SQLLEN)column->stride, column->lengths);
        if (!SQL_SUCCEEDED(result))
            fetcher->count = 0;
    }
    return fetcher;
}

void fetcher_free(Fetcher *fetcher)
{
    if (fetcher == NULL)
        return;
    SQLFreeStmt(fetcher->statement, SQL_UNBIND);
    SQLSetStmtAttr(fetcher->statement, SQL_ATTR_ROWS_FETCHED_PTR, NULL, 0);
    for (size_t i = 0; i < fetcher->bound; i++) {
        g_free(fetcher->columns[i].values);
        g_free(fetcher->columns[i].lengths);
    }
    if (fetcher->from_utf16 != NULL)
        g_iconv_close(fetcher->from_utf16);
    g_string_free(fetcher->whole, true);
    g_free(fetcher->columns);
    g_free(fetcher);
}

static void append_utf16(const Fetcher *fetcher, GString *bytes, char *data, size_t size)
{
    size_t room = size / 2 * 3;
    g_string_set_size(bytes, bytes->len + room);
    char *out = bytes->str + bytes->len - room;
    g_iconv(fetcher->from_utf16, &data, &size, &out, &room);
    g_string_truncate(bytes, bytes->len - room);
    if (size > 0)
        g_string_append_c(bytes, '\xff');
}

static void add_value(const Fetcher *fetcher, Block *block, FetchKind kind, char *data, size_t size)
{
    GString *bytes = block->bytes;
    size_t start = bytes->len;
    if (kind == FETCH_UTF16) {
        append_utf16(fetcher, bytes, data, size);
    } else if (kind == FETCH_BINARY) {
        g_string_set_size(bytes, start + 2 * size);
        hex_encode(data, size, bytes->str + start);
    } else {
        g_string_append_len(bytes, data, (gssize)(kind == FETCH_DOUBLE ? sizeof(double) : size));
    }
    close_cell(block, start);
}

static bool add_bound(const Fetcher *fetcher, Block *block, size_t row, size_t index, Error *err)
{
    const Binding *column = &fetcher->columns[index];
    SQLLEN length = column->lengths[row];
    if (length == SQL_NULL_DATA) {
        block_add(block, NULL, 0);
        return true;
    }
    if (column->kind != FETCH_DOUBLE &&
        (length < 0 || (size_t)length > column->stride - kinds[column->kind].terminator)) {
        error_set(err, ERROR_FAILED,
                  "a value in result column %zu is longer than the driver says that it can be",
                  index + 1);
        return error_hint(err, "Give that column the type \"text\" in types.");
    }
    add_value(fetcher, block, column->kind, column->values + row * column->stride, (size_t)length);
    return true;
}

static bool add_whole(Fetcher *fetcher, Block *block, size_t index, size_t room, Error *err)
{
    FetchKind kind = fetcher->columns[index].kind;
    GString *whole = fetcher->whole;
    size_t used = 0;
    for (bool more_is_due = false;;) {
        if (used + room > CSV_MAX_ROW) {
            error_set(err, ERROR_USAGE, "a value in result column %zu is over 1 GB", index + 1);
            return error_hint(err, "Leave the column out with exclude_columns.");
        }
        size_t offered = room + kinds[kind].terminator;
        if (whole->len < used + offered)
            g_string_set_size(whole, used + offered);
        SQLLEN left = 0;
        SQLRETURN result =
            SQLGetData(fetcher->statement, (SQLUSMALLINT)(index + 1), kinds[kind].c_type,
                       whole->str + used, (SQLLEN)offered, &left);
        if (result == SQL_NO_DATA && more_is_due)
            return error_set(err, ERROR_FAILED,
                             "the ODBC driver cut a value in result column %zu short", index + 1);
        if (result == SQL_NO_DATA)
            break;
        if (!SQL_SUCCEEDED(result))
            return odbc_fault(SQL_HANDLE_STMT, fetcher->statement, err);
        if (left == SQL_NULL_DATA) {
            block_add(block, NULL, 0);
            return true;
        }
        if (left != SQL_NO_TOTAL && (size_t)left <= room) {
            used += (size_t)left;
            break;
        }
        used += room;
        more_is_due = left != SQL_NO_TOTAL;
        room = left == SQL_NO_TOTAL ? used : (size_t)left - room;
    }
    add_value(fetcher, block, kind, whole->str, used);
    return true;
}

static bool add_row(Fetcher *fetcher, Block *block, size_t row, Error *err)
{
    bool tells_room = fetcher->columns[fetcher->count - 1].kind == FETCH_ROOM;
    SQLBIGINT told = 0;
    if (tells_room && !SQL_SUCCEEDED(SQLGetData(fetcher->statement, (SQLUSMALLINT)fetcher->count,
                                                SQL_C_SBIGINT, &told, sizeof told, NULL)))
        return odbc_fault(SQL_HANDLE_STMT, fetcher->statement, err);
    size_t room = CLAMP((size_t)told, PIECE_BYTES, CSV_MAX_ROW);
    for (size_t i = 0; i < fetcher->count - tells_room; i++)
        if (!(i < fetcher->bound ? add_bound(fetcher, block, row, i, err)
                                 : add_whole(fetcher, block, i, room, err)))
            return false;
    if (tells_room)
        block_add(block, NULL, 0);
    return true;
}

bool fetcher_next(Fetcher *fetcher, Block *block, bool *ended, Error *err)
{
    if (fetcher->count == 0)
        return error_set(err, ERROR_FAILED, "the ODBC driver refuses to bind a column");
    SQLRETURN result = SQLFetch(fetcher->statement);
    *ended = result == SQL_NO_DATA;
    if (*ended)
        return true;
    /* An error in one row of several is reported as a mere warning. */
    if (result != SQL_SUCCESS &&
        (result != SQL_SUCCESS_WITH_INFO || odbc_has_error(fetcher->statement)))
        return odbc_fault(SQL_HANDLE_STMT, fetcher->statement, err);
    for (size_t row = 0; row < fetcher->fetched; row++)
        if (!add_row(fetcher, block, row, err))
            return false;
    return true;
}
