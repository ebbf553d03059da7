#include "exporter/sources/odbc/value.h"

#include <float.h>
#include <math.h>
#include <string.h>
#include <time.h>

#define DECIMAL_DIGITS "0123456789"
#define MICRO_DIGITS 6
#define TM_FIRST_YEAR 1900
#define NOT_ASCII UINT64_C(0x8080808080808080)

static void append_zeros(GString *out, long count)
{
    for (; count > 0; count--)
        g_string_append_c(out, '0');
}

void append_float(GString *out, double number, bool single, bool plain)
{
    if (!isfinite(number)) {
        g_string_append(out, isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity");
        return;
    }
    int safe_digits = single ? FLT_DIG : DBL_DIG;
    double magnitude = fabs(number);
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    for (int digits = magnitude < (single ? FLT_MIN : DBL_MIN) ? 1 : safe_digits;; digits++) {
        char format[16];
        g_snprintf(format, sizeof format, "%%.%de", digits - 1);
        double back = g_ascii_strtod(g_ascii_formatd(text, sizeof text, format, magnitude), NULL);
        if (single ? (float)back == (float)magnitude : back == magnitude)
            break;
    }
    char *mark = strchr(text, 'e');
    long exponent = strtol(mark + 1, NULL, 10);
    const char *fraction = text + (text[1] == '.' ? 2 : 1);
    long length = mark - fraction;
    while (length > 0 && fraction[length - 1] == '0')
        length--;

    g_string_append(out, signbit(number) ? "-" : "");
    bool scientific = !plain && (exponent < -4 || exponent >= safe_digits);
    long whole = scientific ? 0 : exponent;
    if (whole < 0) {
        g_string_append(out, "0.");
        append_zeros(out, -whole - 1);
    }
    g_string_append_c(out, text[0]);
    long before_point = CLAMP(whole, 0, length);
    g_string_append_len(out, fraction, before_point);
    append_zeros(out, whole - length);
    g_string_append(out, whole >= 0 && length > whole ? "." : "");
    g_string_append_len(out, fraction + before_point, length - before_point);
    g_string_append(out, scientific ? mark : "");
}

static bool stage_float(const Type *type, Cell value, GString *out)
{
    double number = 0;
    memcpy(&number, value.data, sizeof number);
    append_float(out, number, type->kind == TYPE_REAL, false);
    return true;
}

/* A negative `scale` keeps the fraction as it is. */
static bool stage_decimal(Cell value, size_t most_whole, int scale, GString *out)
{
    const char *at = value.data;
    bool negative = *at == '-';
    at += negative || *at == '+';
    size_t zeros = strspn(at, "0");
    const char *whole = at + zeros;
    size_t whole_length = strspn(whole, DECIMAL_DIGITS);
    const char *fraction = whole + whole_length + (whole[whole_length] == '.');
    size_t length = strspn(fraction, DECIMAL_DIGITS);
    if (fraction + length != value.data + value.size || zeros + whole_length + length == 0 ||
        whole_length > most_whole)
        return false;
    size_t needed = length;
    while (needed > 0 && fraction[needed - 1] == '0')
        needed--;
    size_t shown = scale < 0 ? length : (size_t)scale;
    if (negative && whole_length + needed > 0)
        g_string_append_c(out, '-');
    g_string_append_len(out, whole_length > 0 ? whole : "0", (gssize)MAX(whole_length, 1));
    if (shown > 0)
        g_string_append_c(out, '.');
    g_string_append_len(out, fraction, (gssize)needed);
    append_zeros(out, (long)shown - (long)needed);
    return needed <= shown;
}

static bool stage_integer(const Type *type, Cell value, GString *out)
{
    int64_t most = type->kind == TYPE_SMALLINT  ? INT16_MAX
                   : type->kind == TYPE_INTEGER ? INT32_MAX
                                                : INT64_MAX;
    return stage_decimal(value, SIZE_MAX, 0, out) &&
           g_ascii_string_to_signed(out->str, 10, -most - 1, most, NULL, NULL);
}

/* Most integers are already as they should be. */
static bool is_plain_integer(const Type *type, Cell value)
{
    size_t always_fits = type->kind == TYPE_SMALLINT  ? 4
                         : type->kind == TYPE_INTEGER ? 9
                         : type->kind == TYPE_BIGINT  ? 18
                                                      : 0;
    bool plain =
        value.size > 0 && value.size <= always_fits && (value.size == 1 || *value.data != '0');
    for (size_t i = 0; plain && i < value.size; i++)
        plain = g_ascii_isdigit(value.data[i]);
    return plain;
}

static bool stage_boolean(Cell value, GString *out)
{
    static const char *const words[] = {"0", "1", "f", "t", "false", "true"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (value.size == strlen(words[i]) && g_ascii_strcasecmp(value.data, words[i]) == 0)
            g_string_append_c(out, i % 2 == 1 ? 't' : 'f');
    return out->len > 0;
}

/* Reads this many digits, and then the separator unless that is 0. Returns -1 for anything else. */
static int take_number(const char **at, int digits, char separator)
{
    int number = 0;
    for (; digits > 0; digits--, (*at)++) {
        if (!g_ascii_isdigit(**at))
            return -1;
        number = number * 10 + (**at - '0');
    }
    if (separator != '\0' && **at != separator)
        return -1;
    *at += separator != '\0';
    return number;
}

typedef struct {
    struct tm parts;
    const char *fraction;
    size_t fraction_length;
    int offset_minutes;
} Moment;

static bool take_date(const char **at, unsigned leeway, Moment *moment)
{
    int digits = (leeway & TIME_SHORT_YEARS) != 0 ? (int)MIN(strspn(*at, DECIMAL_DIGITS), 4) : 4;
    int year = take_number(at, digits, '-');
    int month = take_number(at, 2, '-');
    int day = take_number(at, 2, '\0');
    moment->parts =
        (struct tm){.tm_year = year - TM_FIRST_YEAR, .tm_mon = month - 1, .tm_mday = day};
    return year > 0 && month > 0 && day > 0 &&
           g_date_valid_dmy((GDateDay)day, (GDateMonth)month, (GDateYear)year);
}

static bool take_time(const char **at, Moment *moment)
{
    moment->parts.tm_hour = take_number(at, 2, ':');
    moment->parts.tm_min = take_number(at, 2, '\0');
    if (**at == ':') {
        (*at)++;
        moment->parts.tm_sec = take_number(at, 2, '\0');
        if (**at == '.') {
            moment->fraction = ++*at;
            moment->fraction_length = strspn(*at, DECIMAL_DIGITS);
            *at += moment->fraction_length;
        }
    }
    return moment->parts.tm_hour >= 0 && moment->parts.tm_hour < 24 && moment->parts.tm_min >= 0 &&
           moment->parts.tm_min < 60 && moment->parts.tm_sec >= 0 && moment->parts.tm_sec < 60;
}

static bool take_zone(const char **at, Moment *moment)
{
    *at += **at == ' ';
    char sign = **at;
    *at += sign != '\0';
    if (sign != '+' && sign != '-')
        return sign == 'Z' || sign == '\0';
    int hours = take_number(at, 2, '\0');
    *at += **at == ':';
    int minutes = **at == '\0' ? 0 : take_number(at, 2, '\0');
    moment->offset_minutes = (sign == '-' ? -1 : 1) * (hours * 60 + minutes);
    return hours >= 0 && minutes >= 0 && minutes < 60;
}

static int year_of(const Moment *moment)
{
    return moment->parts.tm_year + TM_FIRST_YEAR;
}

static bool move_to_utc(Moment *moment)
{
    moment->parts.tm_min -= moment->offset_minutes;
    timegm(&moment->parts);
    return year_of(moment) >= 1 && year_of(moment) <= 9999;
}

static void append_pair(GString *out, char before, int number)
{
    if (before != '\0')
        g_string_append_c(out, before);
    g_string_append_c(out, (char)('0' + number / 10));
    g_string_append_c(out, (char)('0' + number % 10));
}

static bool read_moment(TypeKind kind, unsigned leeway, Cell value, Moment *moment)
{
    const char *at = value.data;
    if (kind == TYPE_TIME)
        return take_time(&at, moment) && at == value.data + value.size;
    if (!take_date(&at, leeway, moment))
        return false;
    if (*at == ' ' || *at == 'T') {
        at++;
        if (!take_time(&at, moment) || !take_zone(&at, moment))
            return false;
    }
    return at == value.data + value.size &&
           (moment->offset_minutes == 0 || (kind == TYPE_TIMESTAMPTZ && move_to_utc(moment)));
}

static bool stage_moment(TypeKind kind, unsigned leeway, Cell value, GString *out)
{
    Moment moment = {.fraction = ""};
    if (!read_moment(kind, leeway, value, &moment))
        return false;
    size_t length = moment.fraction_length;
    if ((leeway & TIME_CUT_TO_SIX) != 0)
        length = MIN(length, MICRO_DIGITS);
    while (length > 0 && moment.fraction[length - 1] == '0')
        length--;
    if (kind != TYPE_TIME) {
        append_pair(out, '\0', year_of(&moment) / 100);
        append_pair(out, '\0', year_of(&moment) % 100);
        append_pair(out, '-', moment.parts.tm_mon + 1);
        append_pair(out, '-', moment.parts.tm_mday);
    }
    if (kind == TYPE_DATE)
        return moment.parts.tm_hour + moment.parts.tm_min + moment.parts.tm_sec == 0 && length == 0;
    append_pair(out, kind == TYPE_TIME ? '\0' : ' ', moment.parts.tm_hour);
    append_pair(out, ':', moment.parts.tm_min);
    append_pair(out, ':', moment.parts.tm_sec);
    if (length > 0)
        g_string_append_len(g_string_append_c(out, '.'), moment.fraction, (gssize)length);
    if (kind == TYPE_TIMESTAMPTZ)
        g_string_append(out, "+00");
    return length <= MICRO_DIGITS || (leeway & TIME_ALL_DECIMALS) != 0;
}

static bool stage_uuid(Cell value, GString *out)
{
    static const char form[] = "00000000-0000-0000-0000-000000000000";
    bool valid = value.size == sizeof form - 1;
    g_string_set_size(out, sizeof form - 1);
    for (size_t i = 0; valid && i < value.size; i++) {
        valid = form[i] == '-' ? value.data[i] == '-' : g_ascii_isxdigit(value.data[i]);
        /* This bit makes a letter small, and digits and dashes have it already. */
        out->str[i] = (char)(value.data[i] | 0x20);
    }
    return valid;
}

/* A NUL passes, and the stager sets its row apart as unfit. */
static bool is_utf8(Cell value)
{
    const char *at = value.data;
    const char *end = at + value.size;
    for (uint64_t eight = 0; end - at >= (long)sizeof eight; at += sizeof eight) {
        memcpy(&eight, at, sizeof eight);
        if ((eight & NOT_ASCII) != 0)
            break;
    }
    for (; !g_utf8_validate_len(at, (size_t)(end - at), &at); at++)
        if (*at != '\0')
            return false;
    return true;
}

static bool restage(const Type *type, unsigned leeway, Cell value, GString *out)
{
    switch (type->kind) {
    case TYPE_BOOLEAN:
        return stage_boolean(value, out);
    case TYPE_SMALLINT:
    case TYPE_INTEGER:
    case TYPE_BIGINT:
        return stage_integer(type, value, out);
    case TYPE_REAL:
    case TYPE_DOUBLE:
        return stage_float(type, value, out);
    case TYPE_NUMERIC:
        return type->size == TYPE_NO_SIZE
                   ? stage_decimal(value, SIZE_MAX, -1, out)
                   : stage_decimal(value, (size_t)(type->size - type->scale), type->scale, out);
    case TYPE_UUID:
        return stage_uuid(value, out);
    default:
        return stage_moment(type->kind, leeway, value, out);
    }
}

bool odbc_stage(const Type *type, unsigned leeway, Cell *value, GString *room)
{
    switch (type->kind) {
    case TYPE_CHAR:
        while (value->size > 0 && value->data[value->size - 1] == ' ')
            value->size--;
        return is_utf8(*value);
    case TYPE_VARCHAR:
    case TYPE_TEXT:
    case TYPE_JSON:
        return is_utf8(*value);
    case TYPE_BINARY:
        return true;
    default:
        if (is_plain_integer(type, *value))
            return true;
        g_string_truncate(room, 0);
        bool fits = restage(type, leeway, *value, room);
        *value = cell_of(room->str, room->len);
        return fits;
    }
}
