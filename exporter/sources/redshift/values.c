#include "exporter/sources/redshift/values.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Above this, 15 digits may round up to a number that no float holds. */
#define HUGE_FLOAT "CAST('1e308' AS FLOAT8)"
#define PRINTED_DOUBLE "CAST(CAST(@ AS VARCHAR) AS FLOAT8)"
/*
 * Where it is printed with no exponent, a double's missing digits can be added as a decimal. The
 * result is trusted only if it reads back as the same number.
 */
#define UNLOADED_DOUBLE                                                                            \
    "CASE WHEN NOT ABS(@) BETWEEN 0.0002 AND 100000000000000 THEN CAST(@ AS VARCHAR)"              \
    " WHEN " PRINTED_DOUBLE " = @ THEN CAST(@ AS VARCHAR)"                                         \
    " ELSE CAST(CAST(CAST(@ AS VARCHAR) AS DECIMAL(37, 22))"                                       \
    " + CAST(@ - " PRINTED_DOUBLE " AS DECIMAL(37, 22)) AS VARCHAR) END"

/* Appends the template, with each "@" replaced. */
static void expand(GString *sql, const char *template, const char *name)
{
    for (; *template != '\0'; template ++)
        if (*template == '@')
            g_string_append(sql, name);
        else
            g_string_append_c(sql, *template);
}

bool values_are_strings(const Type *type)
{
    return type->kind == TYPE_CHAR || type->kind == TYPE_VARCHAR || type->kind == TYPE_TEXT;
}

/*
 * Redshift may print only 15 of a double's 17 digits. So this gives the printed number, what that
 * lacks, and a factor: the first two add up exactly, since the remainder has few significant bits.
 */
static void append_exact_double(GString *sql, const char *name)
{
    g_autoptr(GString) halved = g_string_new(NULL);
    expand(halved, "(CASE WHEN ABS(@) > " HUGE_FLOAT " THEN @ / 2 ELSE @ END)", name);
    expand(sql, "CAST(@ AS VARCHAR) || ' ' || CAST(@ - " PRINTED_DOUBLE " AS VARCHAR)",
           halved->str);
    expand(sql, " || CASE WHEN ABS(@) > " HUGE_FLOAT " THEN ' 2' ELSE ' 1' END", name);
}

void values_append_exact(GString *sql, const Type *type, const char *name)
{
    if (type->kind == TYPE_DOUBLE)
        append_exact_double(sql, name);
    else
        values_append_unloaded(sql, type, name);
}

void values_append_unloaded(GString *sql, const Type *type, const char *name)
{
    if (type->kind == TYPE_DOUBLE)
        expand(sql, UNLOADED_DOUBLE, name);
    else if (type->kind == TYPE_REAL)
        expand(sql, "CAST(CAST(@ AS FLOAT8) AS VARCHAR)", name);
    else
        expand(sql, type->kind == TYPE_CHAR ? "RTRIM(@)" : "@", name);
}

static double read_double(const char *text)
{
    char *rest = NULL;
    double printed = g_ascii_strtod(text, &rest);
    double lacking = g_ascii_strtod(rest, &rest);
    if (!isfinite(printed))
        return printed;
    return (lacking == 0 ? printed : printed + lacking) * g_ascii_strtod(rest, NULL);
}

/* With the fewest digits that give the number back, as PostgreSQL prints it. */
static const char *print_float(double number, bool single, char room[FLOAT_TEXT_SIZE])
{
    if (isnan(number))
        return "NaN";
    if (isinf(number))
        return number > 0 ? "Infinity" : "-Infinity";
    for (int digits = single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        char format[8];
        g_snprintf(format, sizeof format, "%%.%dg", digits);
        double back = g_ascii_strtod(g_ascii_formatd(room, FLOAT_TEXT_SIZE, format, number), NULL);
        if (single ? (float)back == (float)number : back == number)
            break;
    }
    return room;
}

Cell values_stage(const Type *type, Cell value, char room[FLOAT_TEXT_SIZE])
{
    bool single = type->kind == TYPE_REAL;
    if (value.state != CELL_VALUE || (!single && type->kind != TYPE_DOUBLE))
        return value;
    g_autofree char *text = g_strndup(value.data, value.size);
    const char *staged =
        print_float(single ? (float)g_ascii_strtod(text, NULL) : read_double(text), single, room);
    return cell_of(staged, strlen(staged));
}

static const char *awkward_test(const Type *type, bool alone)
{
    switch (type->kind) {
    case TYPE_DOUBLE:
        return "CASE WHEN @ IS NULL OR @ = 0 THEN false"
               " WHEN ABS(@) BETWEEN CAST('1e-307' AS FLOAT8) AND " HUGE_FLOAT
               " THEN CAST(" UNLOADED_DOUBLE " AS FLOAT8) <> @ ELSE true END";
    case TYPE_REAL:
        return "NOT (@ = 0 OR ABS(@) BETWEEN CAST('1e-37' AS FLOAT8) AND CAST('1e38' AS FLOAT8))";
    case TYPE_DATE:
        return "@ NOT BETWEEN '1001-01-01' AND '9999-12-31'";
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return "@ NOT BETWEEN '1001-01-01 00:00:00' AND '9999-12-31 23:59:59.999999'";
    case TYPE_BINARY:
        return "OCTET_LENGTH(@) = 0";
    default:
        /* Unquoted, these make a blank line and PostgreSQL's end of data. */
        return alone && values_are_strings(type) ? "@ IN ('', '\\\\.')" : NULL;
    }
}

void values_append_awkward(GString *sql, const Type *type, const char *name, bool alone,
                           const char *result)
{
    const char *test = awkward_test(type, alone);
    if (test == NULL)
        return;
    g_string_append(sql, " WHEN ");
    expand(sql, test, name);
    g_string_append_printf(sql, " THEN %s", result);
}

bool values_have_text(const Type *type)
{
    return type->kind != TYPE_JSON && type->kind != TYPE_BINARY && type->kind != TYPE_REDSHIFT;
}

void values_append_text(GString *sql, const Type *type, const char *name)
{
    if (type->kind == TYPE_BOOLEAN)
        expand(sql, "CASE WHEN @ THEN 't' WHEN NOT @ THEN 'f' END", name);
    else if (values_are_strings(type) || type->kind == TYPE_REAL || type->kind == TYPE_DOUBLE)
        values_append_exact(sql, type, name);
    else
        expand(sql, "CAST(@ AS VARCHAR(128))", name);
}
