/* Numbers with any usual grouping and decimal mark. Their digits are only ever moved as text. */
#include "importer/load/value.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LARGEST_EXPONENT 1000
#define MOST_FLOAT_DIGITS 64
#define MONEY_SCALE 2
#define ROUND_HINT "Widen the column, or allow rounding with --round."
#define DECIMAL_HINT "Say which it is with --decimal point or --decimal comma."

typedef struct {
    bool negative;
    const char *start, *end; /* digits and the marks between them */
    long exponent;
    bool has_exponent;
} Spelling;

static bool is_mark(char letter)
{
    return letter == '.' || letter == ',';
}

static bool is_integer(TypeKind kind)
{
    return kind == TYPE_SMALLINT || kind == TYPE_INTEGER || kind == TYPE_BIGINT;
}

/* Moves past one symbol, if it is the column's first or the same as the others. */
static void skip_currency(Converter *converter, const char **at)
{
    static const char *const symbols[] = {"$", "€", "£", "¥"};
    const char *text = *at + (**at == ' ');
    for (size_t i = 0; (*text == '$' || *text & 0x80) && i < G_N_ELEMENTS(symbols); i++) {
        if (g_str_has_prefix(text, symbols[i]) &&
            (converter->currency == NULL || converter->currency == symbols[i])) {
            converter->currency = symbols[i];
            *at = text + strlen(symbols[i]);
            *at += **at == ' ';
            return;
        }
    }
}

static bool take(const char **at, char letter)
{
    bool found = **at == letter;
    *at += found;
    return found;
}

static bool split(Converter *converter, const char *at, Spelling *number)
{
    bool bracketed = take(&at, '(');
    bool has_sign = bracketed || *at == '-' || *at == '+';
    number->negative = bracketed || *at == '-';
    at += has_sign && !bracketed;
    skip_currency(converter, &at);
    if (!has_sign)
        number->negative = take(&at, '-');
    number->start = at;
    bool has_digit = false;
    for (; g_ascii_isdigit(*at) || is_mark(*at) ||
           ((*at == ' ' || *at == '\'') && g_ascii_isdigit(at[1]));
         at++)
        has_digit = has_digit || g_ascii_isdigit(*at);
    number->end = at;
    if ((*at == 'e' || *at == 'E') && g_ascii_isdigit(at[1 + (at[1] == '+' || at[1] == '-')])) {
        number->has_exponent = true;
        number->exponent = strtol(at + 1, (char **)&at, 10);
    }
    if (!has_sign && !number->negative)
        number->negative = take(&at, '-');
    skip_currency(converter, &at);
    return has_digit && (!bracketed || take(&at, ')')) && *at == '\0' &&
           number->exponent >= -LARGEST_EXPONENT && number->exponent <= LARGEST_EXPONENT;
}

/* Digits alone, or groups of three with one separator. India's groups of two pass as well. */
static bool is_whole_part(const char *start, const char *end, char decimal_mark)
{
    char separator = '\0';
    size_t run = 0;
    for (const char *at = start; at < end; at++) {
        if (g_ascii_isdigit(*at)) {
            run++;
            continue;
        }
        bool fits = separator == '\0' ? run >= 1 && *start != '0' : run >= 2 && *at == separator;
        if (!fits || run > 3 || *at == decimal_mark)
            return false;
        separator = *at;
        run = 0;
    }
    return separator == '\0' || run == 3;
}

/* Where the whole part ends if this is the decimal mark, or NULL if it cannot be. */
static const char *read_with(const Spelling *number, char mark)
{
    const char *point = memchr(number->start, mark, (size_t)(number->end - number->start));
    if (point == NULL)
        point = number->end;
    for (const char *at = point + 1; at < number->end; at++)
        if (!g_ascii_isdigit(*at))
            return NULL;
    bool grouped_with_exponent =
        number->has_exponent && number->start + strspn(number->start, G_CSET_DIGITS) != point;
    return !grouped_with_exponent && is_whole_part(number->start, point, mark) ? point : NULL;
}

static Verdict find_point(Converter *converter, const Spelling *number, const char **point)
{
    const char *with_point = read_with(number, '.');
    const char *with_comma = read_with(number, ',');
    *point = with_point != NULL ? with_point : with_comma;
    if (*point == NULL)
        return value_refuse(converter, "is not a number", NULL_HINT);
    if (with_point == with_comma)
        return VALUE_GOOD;
    if (with_point == NULL || with_comma == NULL)
        return value_shows(converter,
                           with_point != NULL ? HABIT_DECIMAL_POINT : HABIT_DECIMAL_COMMA)
                   ? VALUE_GOOD
                   : value_refuse(converter, "has another decimal mark than the rest", NULL);
    *point = converter->habit == HABIT_DECIMAL_COMMA ? with_comma : with_point;
    if (converter->habit != HABIT_UNKNOWN)
        return VALUE_GOOD;
    /* 1.234 is usually a fraction, and 1,234 in a column of whole numbers is usually not. */
    bool reads_as_whole = with_point == number->end;
    if (reads_as_whole == is_integer(converter->column->type.kind))
        converter->usual = HABIT_DECIMAL_POINT;
    else
        converter->usual = HABIT_UNKNOWN;
    value_refuse(converter, "is ambiguous: its mark may be decimal or stand between thousands",
                 DECIMAL_HINT);
    return VALUE_AMBIGUOUS;
}

/* Writes the digits with no exponent and no leading zeros, and returns how many are whole. */
static size_t write_plain(GString *out, const Spelling *number, const char *point)
{
    long whole = number->exponent;
    for (const char *at = number->start; at < number->end; at++) {
        if (g_ascii_isdigit(*at)) {
            whole += at < point;
            g_string_append_c(out, *at);
        }
    }
    for (; whole < 1; whole++)
        g_string_prepend_c(out, '0');
    while (out->len < (size_t)whole)
        g_string_append_c(out, '0');
    size_t zeros = MIN(strspn(out->str, "0"), (size_t)whole - 1);
    g_string_erase(out, 0, (gssize)zeros);
    size_t length = (size_t)whole - zeros;
    if (out->len > length)
        g_string_insert_c(out, (gssize)length, '.');
    return length;
}

static size_t significant_decimals(const GString *text, size_t whole)
{
    size_t end = text->len;
    while (end > whole + 1 && text->str[end - 1] == '0')
        end--;
    return end > whole ? end - whole - 1 : 0;
}

static Verdict check_integer(Converter *converter, bool negative)
{
    TypeKind kind = converter->column->type.kind;
    uint64_t most = kind == TYPE_SMALLINT  ? INT16_MAX
                    : kind == TYPE_INTEGER ? INT32_MAX
                                           : INT64_MAX;
    if (converter->text->len > 4 && strtoull(converter->text->str, NULL, 10) > most + negative)
        return value_refuse(converter, "is out of range", NULL);
    return VALUE_GOOD;
}

/* Rounds halves away from zero, as SQL does, and returns how many digits are then whole. */
static size_t round_to(GString *text, size_t whole, size_t scale)
{
    if (text->len <= whole + 1 + scale)
        return whole;
    bool carry = text->str[whole + 1 + scale] >= '5';
    g_string_truncate(text, whole + 1 + scale);
    for (size_t i = text->len; carry && i-- > 0;) {
        if (text->str[i] != '.') {
            carry = text->str[i] == '9';
            text->str[i] = (char)(carry ? '0' : text->str[i] + 1);
        }
    }
    if (carry)
        g_string_prepend_c(text, '1');
    return whole + carry;
}

static Verdict check_exact(Converter *converter, const Spelling *number, size_t whole)
{
    const Type *type = &converter->column->type;
    GString *text = converter->text;
    if (type->kind == TYPE_NUMERIC && type->size == TYPE_NO_SIZE)
        return VALUE_GOOD;
    int scale = type->kind == TYPE_MONEY ? MONEY_SCALE : type->scale;
    if (converter->rounds)
        whole = round_to(text, whole, (size_t)MAX(scale, 0));
    size_t decimals = significant_decimals(text, whole);
    size_t tens = MIN((size_t)MAX(-scale, 0), whole);
    if (decimals > (size_t)MAX(scale, 0) || strspn(text->str + whole - tens, "0") < tens)
        return value_refuse(converter,
                            is_integer(type->kind) ? "is not a whole number"
                                                   : "has more decimal places than the column",
                            scale < 0 ? NULL : ROUND_HINT);
    g_string_truncate(text, whole + (decimals > 0 ? decimals + 1 : 0));
    if (is_integer(type->kind))
        return check_integer(converter, number->negative);
    if (type->kind == TYPE_NUMERIC && *text->str != '0' && (int)whole > type->size - scale)
        return value_refuse(converter, "has too many digits", NULL);
    return VALUE_GOOD;
}

/* Copies the digits from the first to the last that is not zero, and returns how many they are. */
static size_t copy_significant(const char *text, char *digits, size_t room)
{
    size_t count = 0;
    size_t significant = 0;
    for (text += strspn(text, "0."); g_ascii_isdigit(*text) || *text == '.'; text++) {
        if (*text == '.')
            continue;
        if (count < room)
            digits[count] = *text;
        count++;
        significant = *text != '0' ? count : significant;
    }
    return significant;
}

/* Whether the float, printed to as many digits as the text has, gives those digits back. */
static bool keeps_digits(const char *text, double value, bool is_real)
{
    char given[MOST_FLOAT_DIGITS];
    size_t count = copy_significant(text, given, sizeof given);
    /* Programs differ on the last digit of a double's fraction. */
    if (!is_real && count <= DBL_DECIMAL_DIG && value < 1e15)
        return true;
    if (count > sizeof given)
        return false;
    char printed[MOST_FLOAT_DIGITS + 16];
    char kept[MOST_FLOAT_DIGITS];
    g_snprintf(printed, sizeof printed, "%.*e", (int)count - 1, value);
    return copy_significant(printed, kept, sizeof kept) == count && memcmp(given, kept, count) == 0;
}

/* The float only serves the checks; the database gets the digits. */
static Verdict write_float(Converter *converter, Spelling number, const char *point)
{
    GString *text = converter->text;
    bool is_real = converter->column->type.kind == TYPE_REAL;
    long exponent = number.exponent;
    number.exponent = 0;
    write_plain(text, &number, point);
    if (text->str[strspn(text->str, "0.")] == '\0')
        return VALUE_GOOD;
    if (exponent != 0)
        g_string_append_printf(text, "e%ld", exponent);
    else if (text->len <= (is_real ? FLT_DIG : DBL_DIG))
        return VALUE_GOOD;
    double value = is_real ? strtof(text->str, NULL) : strtod(text->str, NULL);
    bool subnormal = value < (is_real ? FLT_MIN : DBL_MIN);
    if (value == 0 || isinf(value) || (subnormal && converter->table->engine == ENGINE_REDSHIFT))
        return value_refuse(converter, "is out of range", NULL);
    if (!converter->rounds && !keeps_digits(text->str, value, is_real))
        return value_refuse(converter, "has more digits than the column keeps", ROUND_HINT);
    return VALUE_GOOD;
}

static bool write_not_finite(Converter *converter, const char *text)
{
    static const char *const words[][2] = {
        {"nan", "NaN"},        {"inf", "Infinity"},        {"infinity", "Infinity"},
        {"-inf", "-Infinity"}, {"-infinity", "-Infinity"},
    };
    TypeKind kind = converter->column->type.kind;
    for (size_t i = 0; !is_integer(kind) && kind != TYPE_MONEY && i < G_N_ELEMENTS(words); i++)
        if (g_ascii_strcasecmp(text, words[i][0]) == 0)
            g_string_append(converter->text, words[i][1]);
    return converter->text->len > 0;
}

bool number_is_plain(const Converter *converter, const char *text, size_t size)
{
    const char *start = text + (*text == '-');
    const char *at = start;
    while (g_ascii_isdigit(*at))
        at++;
    ptrdiff_t whole = at - start;
    ptrdiff_t decimals = 0;
    if (*at == '.' && converter->habit == HABIT_DECIMAL_POINT)
        for (at++; g_ascii_isdigit(*at); at++)
            decimals++;
    if (at != text + size || whole == 0 || at[-1] == '.' || (*start == '0' && whole > 1))
        return false;
    const Type *type = &converter->column->type;
    switch (type->kind) {
    case TYPE_SMALLINT:
        return decimals == 0 && whole < 5;
    case TYPE_INTEGER:
        return decimals == 0 && whole < 10;
    case TYPE_BIGINT:
        return decimals == 0 && whole < 19;
    case TYPE_NUMERIC:
        return decimals <= type->scale && whole <= type->size - type->scale;
    case TYPE_DOUBLE:
        return whole <= DBL_DIG && (*start != '0') * whole + decimals <= DBL_DECIMAL_DIG;
    default:
        return false;
    }
}

Verdict number_convert(Converter *converter, const char *text, bool from_json)
{
    TypeKind kind = converter->column->type.kind;
    Spelling number = {0};
    if (!split(converter, text, &number))
        return write_not_finite(converter, text)
                   ? VALUE_GOOD
                   : value_refuse(converter, "is not a number", NULL_HINT);
    const char *point = number.start + strspn(number.start, G_CSET_DIGITS);
    Verdict verdict =
        from_json || point == number.end ? VALUE_GOOD : find_point(converter, &number, &point);
    if (verdict != VALUE_GOOD)
        return verdict;
    if (is_integer(kind) && !from_json && point < number.end &&
        number.exponent > number.end - point - 1)
        return value_refuse(
            converter, "has lost digits to scientific notation",
            "Save the column from the spreadsheet as text, or with all its digits.");
    /* The session reads money in cents, whatever the currency of the database. */
    if (kind == TYPE_MONEY)
        number.exponent += converter->table->money_scale - MONEY_SCALE;
    verdict = kind == TYPE_REAL || kind == TYPE_DOUBLE
                  ? write_float(converter, number, point)
                  : check_exact(converter, &number, write_plain(converter->text, &number, point));
    if (number.negative)
        g_string_prepend_c(converter->text, '-');
    return verdict;
}
