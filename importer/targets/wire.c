#include "importer/targets/wire.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* No value's binary form is longer than its text by more than this. */
#define MOST_GROWTH 16
#define MOST_NUMERIC_DIGITS 1000
#define NUMERIC_NEGATIVE 0x4000
#define DATE_SIZE 10
#define CLOCK_SIZE 8
#define MICROSECONDS_A_DAY INT64_C(86400000000)
#define JULIAN_DAY_OF_2000 730120

/* Returns the end of what it wrote, or NULL. */
typedef char *Encoder(char *out, Cell value);

struct Wire {
    size_t count;
    Encoder *encoders[];
};

static char *put16(char *out, uint16_t value)
{
    value = htobe16(value);
    return mempcpy(out, &value, sizeof value);
}

static char *put32(char *out, uint32_t value)
{
    value = htobe32(value);
    return mempcpy(out, &value, sizeof value);
}

static char *put64(char *out, uint64_t value)
{
    value = htobe64(value);
    return mempcpy(out, &value, sizeof value);
}

/* Takes 1 to 19 digits, and nothing else. */
static bool read_digits(const char *text, size_t size, uint64_t *value)
{
    uint64_t number = 0;
    bool plain = size > 0 && size < 20;
    for (size_t i = 0; plain && i < size; i++) {
        unsigned digit = (unsigned)(text[i] - '0');
        plain = digit < 10;
        number = number * 10 + digit;
    }
    *value = number;
    return plain;
}

/* Gives the two's complement. */
static bool read_integer(Cell value, uint64_t highest, uint64_t *bits)
{
    bool negative = value.size > 0 && *value.data == '-';
    if (!read_digits(value.data + negative, value.size - negative, bits) ||
        *bits > highest + negative)
        return false;
    *bits = negative ? -*bits : *bits;
    return true;
}

static char *encode_smallint(char *out, Cell value)
{
    uint64_t bits = 0;
    return read_integer(value, INT16_MAX, &bits) ? put16(out, (uint16_t)bits) : NULL;
}

static char *encode_integer(char *out, Cell value)
{
    uint64_t bits = 0;
    return read_integer(value, INT32_MAX, &bits) ? put32(out, (uint32_t)bits) : NULL;
}

static char *encode_bigint(char *out, Cell value)
{
    uint64_t bits = 0;
    return read_integer(value, INT64_MAX, &bits) ? put64(out, bits) : NULL;
}

static char *encode_boolean(char *out, Cell value)
{
    if (value.size != 1 || (*value.data != 't' && *value.data != 'f'))
        return NULL;
    *out = (char)(*value.data == 't');
    return out + 1;
}

/* The server reads floats with the same two functions. */
static char *encode_float(char *out, Cell value, bool single)
{
    if (value.size == 0)
        return NULL;
    *(char *)mempcpy(out, value.data, value.size) = '\0';
    union {
        float real;
        double precise;
        uint32_t bits32;
        uint64_t bits64;
    } number;
    char *end = NULL;
    errno = 0;
    if (single)
        number.real = strtof(out, &end);
    else
        number.precise = strtod(out, &end);
    if (errno != 0 || end != out + value.size)
        return NULL;
    return single ? put32(out, number.bits32) : put64(out, number.bits64);
}

static char *encode_real(char *out, Cell value)
{
    return encode_float(out, value, true);
}

static char *encode_double(char *out, Cell value)
{
    return encode_float(out, value, false);
}

/* Groups of four digits, counted from the point, after their number, weight, sign and scale. */
static char *encode_numeric(char *out, Cell value)
{
    static const uint64_t padding[] = {1, 1000, 100, 10};
    bool negative = value.size > 0 && *value.data == '-';
    const char *at = value.data + negative;
    size_t size = value.size - negative;
    size_t whole = 0;
    while (whole < size && at[whole] != '.')
        whole++;
    if (whole == 0 || size > MOST_NUMERIC_DIGITS)
        return NULL;
    size_t scale = size - MIN(size, whole + 1);
    out = put16(out, (uint16_t)((whole + 3) / 4 + (scale + 3) / 4));
    out = put16(out, (uint16_t)((whole - 1) / 4));
    out = put16(out, negative ? NUMERIC_NEGATIVE : 0);
    out = put16(out, (uint16_t)scale);
    uint64_t group = 0;
    for (size_t i = 0, digits = (whole - 1) % 4 + 1; i < whole; i += digits, digits = 4) {
        if (!read_digits(at + i, digits, &group))
            return NULL;
        out = put16(out, (uint16_t)group);
    }
    for (size_t i = whole + 1; i < size; i += 4) {
        size_t digits = MIN(size - i, 4);
        if (!read_digits(at + i, digits, &group))
            return NULL;
        out = put16(out, (uint16_t)(group * padding[digits % 4]));
    }
    return out;
}

/* As days from the start of 2000. */
static bool read_date(const char *text, int64_t *days)
{
    uint64_t year = 0, month = 0, day = 0;
    if (!read_digits(text, 4, &year) || text[4] != '-' || !read_digits(text + 5, 2, &month) ||
        text[7] != '-' || !read_digits(text + 8, 2, &day) ||
        !g_date_valid_dmy((GDateDay)day, (GDateMonth)month, (GDateYear)year))
        return false;
    GDate date = {0};
    g_date_set_dmy(&date, (GDateDay)day, (GDateMonth)month, (GDateYear)year);
    *days = (int64_t)g_date_get_julian(&date) - JULIAN_DAY_OF_2000;
    return true;
}

static bool read_clock(const char *text, size_t size, int64_t *microseconds)
{
    uint64_t hour = 0, minute = 0, second = 0, fraction = 0;
    if (size < CLOCK_SIZE || !read_digits(text, 2, &hour) || hour > 23 || text[2] != ':' ||
        !read_digits(text + 3, 2, &minute) || minute > 59 || text[5] != ':' ||
        !read_digits(text + 6, 2, &second) || second > 59)
        return false;
    size_t decimals = size - MIN(size, CLOCK_SIZE + 1);
    if (size > CLOCK_SIZE && (text[CLOCK_SIZE] != '.' || decimals > 6 ||
                              !read_digits(text + CLOCK_SIZE + 1, decimals, &fraction)))
        return false;
    for (; decimals < 6; decimals++)
        fraction *= 10;
    *microseconds = (int64_t)(((hour * 60 + minute) * 60 + second) * G_USEC_PER_SEC + fraction);
    return true;
}

static char *encode_date(char *out, Cell value)
{
    int64_t days = 0;
    return value.size == DATE_SIZE && read_date(value.data, &days) ? put32(out, (uint32_t)days)
                                                                   : NULL;
}

static char *encode_time(char *out, Cell value)
{
    int64_t clock = 0;
    return read_clock(value.data, value.size, &clock) ? put64(out, (uint64_t)clock) : NULL;
}

/* The session is in UTC, so the type's zone or lack of one makes no difference. */
static char *encode_timestamp(char *out, Cell value)
{
    if (value.size <= DATE_SIZE + CLOCK_SIZE || value.data[DATE_SIZE] != ' ')
        return NULL;
    size_t size = value.size - (memcmp(value.data + value.size - 3, "+00", 3) == 0 ? 3 : 0);
    int64_t days = 0, clock = 0;
    return read_date(value.data, &days) &&
                   read_clock(value.data + DATE_SIZE + 1, size - DATE_SIZE - 1, &clock)
               ? put64(out, (uint64_t)(days * MICROSECONDS_A_DAY + clock))
               : NULL;
}

static char *decode_hex(char *out, const char *text, size_t size)
{
    /* One more than each digit's value, so that anything else is 0. */
    static const uint8_t nibbles[256] = {
        ['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
        12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16};
    unsigned seen = 0;
    for (size_t i = 0; i + 1 < size; i += 2) {
        unsigned high = nibbles[(uint8_t)text[i]] - 1U, low = nibbles[(uint8_t)text[i + 1]] - 1U;
        seen |= high | low;
        *out++ = (char)(high << 4 | low);
    }
    return seen < 16 && size % 2 == 0 ? out : NULL;
}

static char *encode_bytea(char *out, Cell value)
{
    return decode_hex(out, value.data, value.size);
}

static char *encode_uuid(char *out, Cell value)
{
    const char *text = value.data;
    if (value.size != 36 || text[8] != '-' || text[13] != '-' || text[18] != '-' || text[23] != '-')
        return NULL;
    char digits[32];
    char *at = mempcpy(digits, text, 8);
    at = mempcpy(at, text + 9, 4);
    at = mempcpy(at, text + 14, 4);
    at = mempcpy(at, text + 19, 4);
    memcpy(at, text + 24, 12);
    return decode_hex(out, digits, sizeof digits);
}

static char *encode_text(char *out, Cell value)
{
    return value.size == 0 ? out : mempcpy(out, value.data, value.size);
}

static char *encode_jsonb(char *out, Cell value)
{
    const char version = 1;
    *out = version;
    return encode_text(out + 1, value);
}

static Encoder *encoder_of(const TableColumn *column)
{
    static const struct {
        const char *type;
        Encoder *encoder;
    } encoders[] = {
        {"boolean", encode_boolean},     {"smallint", encode_smallint},
        {"integer", encode_integer},     {"bigint", encode_bigint},
        {"real", encode_real},           {"double precision", encode_double},
        {"numeric", encode_numeric},     {"char", encode_text},
        {"bpchar", encode_text},         {"varchar", encode_text},
        {"text", encode_text},           {"bytea", encode_bytea},
        {"date", encode_date},           {"time", encode_time},
        {"timestamp", encode_timestamp}, {"timestamptz", encode_timestamp},
        {"uuid", encode_uuid},           {"json", encode_text},
        {"jsonb", encode_jsonb},
    };
    for (size_t i = 0; column->known && i < G_N_ELEMENTS(encoders); i++)
        if (type_is(&column->type, encoders[i].type))
            return encoders[i].encoder;
    return NULL;
}

Wire *wire_new(TableColumn *const *columns, size_t count)
{
    g_autofree Wire *wire = g_malloc(sizeof(Wire) + count * sizeof(Encoder *));
    wire->count = count;
    for (size_t i = 0; i < count; i++)
        if ((wire->encoders[i] = encoder_of(columns[i])) == NULL)
            return NULL;
    return g_steal_pointer(&wire);
}

void wire_begin(GString *out)
{
    /* The signature, no flags and no extension. */
    static const char header[] = "PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0";
    g_string_append_len(out, header, sizeof header - 1);
}

bool wire_append_row(const Wire *wire, GString *out, const Cell *cells)
{
    size_t start = out->len;
    size_t most = sizeof(uint16_t);
    for (size_t i = 0; i < wire->count; i++)
        most += sizeof(uint32_t) + MOST_GROWTH + cells[i].size;
    char *at = put16(g_string_set_size(out, start + most)->str + start, (uint16_t)wire->count);
    for (size_t i = 0; at != NULL && i < wire->count; i++) {
        char *length = at;
        char *value = at = put32(length, UINT32_MAX);
        if (cells[i].state == CELL_VALUE && (at = wire->encoders[i](value, cells[i])) != NULL)
            put32(length, (uint32_t)(at - value));
    }
    g_string_truncate(out, at == NULL ? start : (size_t)(at - out->str));
    return at != NULL;
}

void wire_end(GString *out)
{
    g_string_append_len(out, "\377\377", 2);
}
