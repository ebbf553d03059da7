#include "common/batch/csv.h"

#include "common/base/chunk.h"

#include <endian.h>

#define WORD 8

/* Control characters count as special too: quoting more than is needed does no harm. */
static bool has_special(const char *data, size_t size)
{
    size_t i = 0;
    for (; i + CHUNK <= size; i += CHUNK) {
        Chunk bytes = chunk_at(data + i);
        if (chunk_any((bytes == ',') | (bytes == '"') | ((bytes & ~31) == 0)))
            return true;
    }
    for (; i < size; i++)
        if (data[i] == ',' || data[i] == '"' || (data[i] & ~31) == 0)
            return true;
    return false;
}

int64_t cell_to_int(Cell cell)
{
    char digits[24] = "";
    if (cell.state == CELL_VALUE && cell.size < sizeof digits)
        memcpy(digits, cell.data, cell.size);
    return g_ascii_strtoll(digits, NULL, 10);
}

static bool needs_quotes(Cell cell)
{
    return cell.size == 0 || cell.data[0] == ' ' || cell.data[0] == '\\' ||
           cell.data[cell.size - 1] == ' ' || has_special(cell.data, cell.size);
}

/* Copies eight bytes, and says how many of them come before a quote. JSON has one every few. */
static size_t copy_to_quote(char *out, const char *from)
{
    const uint64_t ones = UINT64_C(0x0101010101010101);
    uint64_t word;
    memcpy(&word, from, WORD);
    memcpy(out, &word, WORD);
    uint64_t zero_at_quotes = le64toh(word) ^ (ones * '"');
    uint64_t hits = (zero_at_quotes - ones) & ~zero_at_quotes & (ones << 7);
    return hits == 0 ? WORD : (size_t)__builtin_ctzll(hits) / 8;
}

static char *write_quoted(char *out, Cell cell)
{
    *out++ = '"';
    for (size_t at = 0; at < cell.size;) {
        size_t plain = cell.size - at >= WORD ? copy_to_quote(out, cell.data + at) : 0;
        at += plain;
        out += plain;
        if (plain == WORD)
            continue;
        if (cell.data[at] == '"')
            *out++ = '"';
        *out++ = cell.data[at++];
    }
    *out++ = '"';
    return out;
}

void csv_append_row(GString *out, const Cell *cells, size_t count, Cell marker)
{
    size_t start = out->len;
    size_t most = 0;
    for (size_t i = 0; i < count; i++)
        most += 3 + (cells[i].state == CELL_VALUE ? 2 * (size_t)cells[i].size : marker.size);
    g_string_set_size(out, start + most);

    char *at = out->str + start;
    for (size_t i = 0; i < count; i++) {
        if (cells[i].state != CELL_VALUE)
            at = mempcpy(at, marker.data, marker.size);
        else if (needs_quotes(cells[i]))
            at = write_quoted(at, cells[i]);
        else
            at = mempcpy(at, cells[i].data, cells[i].size);
        *at++ = i + 1 < count ? ',' : '\n';
    }
    g_string_truncate(out, (size_t)(at - out->str));
}

size_t csv_row_length(const char *data, size_t size)
{
    const char *end = data + size;
    bool quoted = false;
    for (const char *at = data; at < end;) {
        const char *feed = memchr(at, '\n', (size_t)(end - at));
        if (feed == NULL)
            break;
        Chunk quotes = {0};
        for (; feed - at >= CHUNK; at += CHUNK)
            quotes ^= chunk_at(at) == '"';
        quoted ^= chunk_is_odd(quotes);
        for (; at < feed; at++)
            quoted ^= *at == '"';
        if (!quoted)
            return (size_t)(feed - data) + 1;
        at = feed + 1;
    }
    return 0;
}

/* Returns the closing quote, or NULL. */
static const char *undouble(const char *from, const char *end, Cell *cell, GString *scratch)
{
    char *start = scratch->str + scratch->len;
    char *out = start;
    while (from < end) {
        size_t plain = end - from >= WORD ? copy_to_quote(out, from) : 0;
        from += plain;
        out += plain;
        if (plain == WORD)
            continue;
        if (*from == '"' && *++from != '"') {
            scratch->len += (size_t)(out - start);
            *cell = cell_of(start, (size_t)(out - start));
            return from - 1;
        }
        *out++ = *from++;
    }
    return NULL;
}

/* Returns what follows the closing quote, or NULL if there is none. */
static const char *split_quoted(const char *start, const char *end, Cell *cell, GString *scratch)
{
    const char *quote = memchr(start, '"', (size_t)(end - start));
    if (quote != NULL && quote[1] == '"' && scratch != NULL) {
        quote = undouble(start, end, cell, scratch);
        return quote == NULL ? NULL : quote + 1;
    }
    while (quote != NULL && quote[1] == '"')
        quote = memchr(quote + 2, '"', (size_t)(end - quote - 2));
    if (quote == NULL)
        return NULL;
    *cell = cell_of(start, (size_t)(quote - start));
    return quote + 1;
}

bool csv_split(const char *row, size_t size, Cell marker, Cell *cells, size_t count,
               GString *scratch)
{
    if (size == 0 || size > CSV_MAX_ROW || row[size - 1] != '\n')
        return false;
    /* Cells point into the scratch, so it must not move while it fills. */
    if (scratch != NULL)
        g_string_set_size(scratch, size)->len = 0;

    const char *end = row + size - 1;
    const char *at = row;
    for (size_t i = 0; i < count; i++, at++) {
        if (*at == '"') {
            at = split_quoted(at + 1, end, &cells[i], scratch);
        } else {
            const char *comma = memchr(at, ',', (size_t)(end - at));
            size_t length = (size_t)((comma == NULL ? end : comma) - at);
            bool null = length == marker.size && memcmp(at, marker.data, length) == 0;
            cells[i] = null ? NULL_CELL : cell_of(at, length);
            at += length;
        }
        if (at == NULL || (i + 1 < count ? at == end || *at != ',' : at != end))
            return false;
    }
    return true;
}
