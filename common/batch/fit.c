#include "common/batch/fit.h"

#include "common/base/chunk.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define MAX_JSON_DEPTH 1000
#define MAX_JSON_DIGITS 38
#define MAX_JSON_BYTES ((size_t)16 << 20)

static bool is_word(Cell value)
{
    return value.size > 0 && g_ascii_isalpha(value.data[value.size - 1]);
}

static Fit fit_float(const Type *type, Cell value)
{
    if (is_word(value))
        return UNFIT_NOT_FINITE;
    char text[64];
    if (value.size >= sizeof text || memchr(value.data, 'e', value.size) == NULL)
        return FIT;
    memcpy(text, value.data, value.size);
    text[value.size] = '\0';
    double magnitude = fabs(g_ascii_strtod(text, NULL));
    bool subnormal = magnitude != 0 && magnitude < (type->kind == TYPE_REAL ? FLT_MIN : DBL_MIN);
    return subnormal ? UNFIT_OUT_OF_RANGE : FIT;
}

static Fit fit_decimal(const Type *type, Cell value)
{
    if (is_word(value))
        return UNFIT_NOT_FINITE;
    const char *start = value.data;
    const char *end = start + value.size;
    while (start < end && (*start == '-' || *start == '0'))
        start++;
    const char *point = memchr(start, '.', (size_t)(end - start));
    if (point == NULL)
        point = end;
    while (end > point + 1 && end[-1] == '0')
        end--;
    bool fits = point - start <= type->size - type->scale && end - point - 1 <= type->scale;
    return fits && memchr(start, 'e', (size_t)(end - start)) == NULL ? FIT : UNFIT_DIGITS;
}

static Fit fit_date(Cell value)
{
    if (is_word(value))
        return value.data[value.size - 1] == 'y' ? UNFIT_NOT_FINITE : UNFIT_OUT_OF_RANGE;
    /* A year below 100 may be taken for a two-digit one. */
    bool ordinary = value.size > 4 && value.data[4] == '-' && memcmp(value.data, "00", 2) != 0;
    return ordinary ? FIT : UNFIT_OUT_OF_RANGE;
}

/* `*at` moves from after the opening quote to after the closing one. */
static Fit scan_json_string(const char **at, const char *end)
{
    const char *c = *at;
    size_t bytes = 0;
    for (; c < end && *c != '"'; c++, bytes++) {
        if (*c != '\\')
            continue;
        if (end - c > 5 && memcmp(c, "\\u0000", 6) == 0)
            return UNFIT_NUL;
        c += c + 1 < end;
    }
    *at = c + (c < end);
    return bytes > REDSHIFT_MAX_STRING ? UNFIT_JSON_STRING : FIT;
}

static Fit scan_json_number(const char **at, const char *end)
{
    int digits = 0;
    const char *c = *at;
    for (; c < end && (g_ascii_isdigit(*c) || *c == '.'); c++)
        digits += *c != '.' && digits <= MAX_JSON_DIGITS;
    if (c == end || (*c != 'e' && *c != 'E')) {
        *at = c;
        return digits > MAX_JSON_DIGITS ? UNFIT_DIGITS : FIT;
    }
    /* With an exponent, SUPER keeps a double. */
    int exponent = 0;
    for (c++; c < end && (g_ascii_isdigit(*c) || *c == '+' || *c == '-'); c++)
        if (g_ascii_isdigit(*c) && exponent < DBL_MAX_10_EXP)
            exponent = exponent * 10 + (*c - '0');
    *at = c;
    return digits > DBL_DIG + 2 || exponent >= DBL_MAX_10_EXP - DBL_DIG ? UNFIT_DIGITS : FIT;
}

/* Most JSON is short, with no escape, exponent or long number, and so needs no parsing. */
static bool is_plain_json(Cell value)
{
    if (value.size <= CHUNK || value.size > MAX_JSON_DEPTH)
        return false;
    size_t last = value.size - CHUNK - 1;
    for (size_t at = 0; at < last + CHUNK; at += CHUNK) {
        const char *text = value.data + MIN(at, last);
        Chunk bytes = chunk_at(text);
        Chunk numeric = ((bytes >= '0') & (bytes <= '9')) | (bytes == '.');
        Chunk exponent = numeric & ((chunk_at(text + 1) | ' ') == 'e');
        if (chunk_any(exponent | (bytes == '\\')) || !chunk_any(~numeric))
            return false;
    }
    return true;
}

static Fit fit_json(Cell value)
{
    if (is_plain_json(value))
        return FIT;
    if (value.size > MAX_JSON_BYTES)
        return UNFIT_TOO_LONG;
    const char *end = value.data + value.size;
    int depth = 0;
    Fit fit = FIT;
    for (const char *c = value.data; c < end && fit == FIT;) {
        char next = *c++;
        if (next == '"') {
            fit = scan_json_string(&c, end);
        } else if (next >= '0' && next <= '9') {
            c--;
            fit = scan_json_number(&c, end);
        } else if (next == '[' || next == '{') {
            fit = ++depth > MAX_JSON_DEPTH ? UNFIT_JSON_DEPTH : FIT;
        } else if (next == ']' || next == '}') {
            depth--;
        }
    }
    return fit;
}

Fit fit_value(const Type *type, Cell value)
{
    if (value.state != CELL_VALUE)
        return FIT;
    switch (type->kind) {
    case TYPE_CHAR:
    case TYPE_VARCHAR:
        return value.size > (uint32_t)type->size ? UNFIT_TOO_LONG : FIT;
    case TYPE_BINARY:
        if (value.size == 0)
            return AWKWARD_EMPTY_BINARY;
        return value.size / 2 > (uint32_t)type->size ? UNFIT_TOO_LONG : FIT;
    case TYPE_REAL:
    case TYPE_DOUBLE:
        return fit_float(type, value);
    case TYPE_NUMERIC:
        return fit_decimal(type, value);
    case TYPE_DATE:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return fit_date(value);
    case TYPE_JSON:
        return fit_json(value);
    default:
        return FIT;
    }
}

Fit fit_on_postgres(const Type *type, Cell value)
{
    if (value.state != CELL_VALUE || type->size == TYPE_NO_SIZE)
        return FIT;
    if (type->kind == TYPE_CHAR || type->kind == TYPE_VARCHAR)
        return value.size > (uint32_t)type->size &&
                       g_utf8_strlen(value.data, value.size) > type->size
                   ? UNFIT_TOO_LONG
                   : FIT;
    return type->kind == TYPE_NUMERIC && fit_decimal(type, value) == UNFIT_DIGITS ? UNFIT_DIGITS
                                                                                  : FIT;
}

int fit_cell_to_shed(const Shape *shape, const Cell *row)
{
    /* Only its length matters, which is that of every NULL marker. */
    static const char marker[] = "N0123456789abcdef0123456789abcdef";
    size_t size = 0;
    for (size_t i = 0; i < shape->column_count; i++)
        size += row[i].size;
    if (size < REDSHIFT_MAX_ROW / 4)
        return -1;
    g_autoptr(GString) text = g_string_new(NULL);
    csv_append_row(text, row, shape->column_count, cell_of(marker, sizeof marker - 1));
    int longest = -1;
    for (size_t i = 0; text->len > REDSHIFT_MAX_ROW && i < shape->column_count; i++)
        if (!shape_is_key(shape, i) && row[i].size > (longest < 0 ? 0 : row[longest].size))
            longest = (int)i;
    return longest;
}

bool fit_needs_scan(const Type *type)
{
    static const unsigned scanned = 1U << TYPE_BINARY | 1U << TYPE_REAL | 1U << TYPE_DOUBLE |
                                    1U << TYPE_NUMERIC | 1U << TYPE_DATE | 1U << TYPE_TIMESTAMP |
                                    1U << TYPE_TIMESTAMPTZ | 1U << TYPE_JSON;
    return (scanned >> type->kind & 1U) != 0;
}

const char *fit_reason(Fit fit)
{
    static const char *const reasons[] = {
        [FIT] = "fits",
        [AWKWARD_EMPTY_BINARY] = "is empty binary",
        [UNFIT_TOO_LONG] = "is too long",
        [UNFIT_JSON_STRING] = "holds a JSON string of more than 65,535 bytes",
        [UNFIT_JSON_DEPTH] = "is JSON nested more than 1,000 deep",
        [UNFIT_NOT_FINITE] = "is NaN or infinite",
        [UNFIT_OUT_OF_RANGE] = "is out of range",
        [UNFIT_DIGITS] = "has too many digits",
        [UNFIT_NUL] = "holds a NUL character",
        [UNFIT_PADDED] = "ends in a blank, which the column would not keep",
        [UNFIT_ROW] = "makes its row longer than 4 MB",
    };
    return reasons[fit];
}
