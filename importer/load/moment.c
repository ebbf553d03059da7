/* Dates and times in their usual spellings. A time with a zone is taken to UTC. */
#include "importer/load/value.h"

#include <string.h>
#include <time.h>

#define FRACTION_DIGITS 6
#define CENTURY_PIVOT 69
#define FORMAT_HINT "Name the order with --date-format, such as DD/MM/YYYY or MM/DD/YYYY."

typedef struct {
    int value;
    int digits; /* 0 for a month's name */
} Part;

typedef struct {
    int year, month, day;
    int hour, minute, second;
    const char *fraction;
    size_t fraction_digits; /* without trailing zeros */
    int offset;             /* seconds east of UTC */
} Moment;

bool date_format_parse(const char *text, DateFormat *format)
{
    *format = (DateFormat){0};
    size_t count = 0;
    for (const char *at = text; *at != '\0' && count < 3; at++) {
        char letter = g_ascii_tolower(*at);
        if (at > text && at[-1] == '%' && letter == 'b')
            letter = 'm';
        if (strchr("dmy", letter) != NULL && strchr(format->order, letter) == NULL)
            format->order[count++] = letter;
    }
    g_autofree char *lower = g_ascii_strdown(text, -1);
    format->short_year = strstr(text, "%Y") == NULL && strstr(lower, "yyyy") == NULL;
    return count == 3;
}

static Part take_digits(const char **at)
{
    Part part = {0};
    for (; g_ascii_isdigit(**at) && part.digits < 8; (*at)++, part.digits++)
        part.value = part.value * 10 + (**at - '0');
    return part;
}

/* Takes a word that is one of the names, or three or more letters of it; returns 1 for the first.
 */
static int take_name(const char **at, const char *const *names)
{
    size_t length = 0;
    while (g_ascii_isalpha((*at)[length]))
        length++;
    for (int i = 0; length > 0 && names[i] != NULL; i++) {
        if (g_ascii_strncasecmp(*at, names[i], length) == 0 &&
            (length >= 3 || names[i][length] == '\0')) {
            *at += length;
            return i + 1;
        }
    }
    return 0;
}

static void skip(const char **at, const char *letters)
{
    while (**at != '\0' && strchr(letters, **at) != NULL)
        (*at)++;
}

static bool take_part(const char **at, Part *part)
{
    static const char *const months[] = {"january",  "february", "march",  "april",     "may",
                                         "june",     "july",     "august", "september", "october",
                                         "november", "december", NULL};
    static const char *const ordinals[] = {"st", "nd", "rd", "th", NULL};
    *part = take_digits(at);
    if (part->digits == 0)
        return (part->value = take_name(at, months)) != 0;
    take_name(at, ordinals);
    return true;
}

/* Eight digits in a row. */
static void split_compact(int digits, const char *order, Part parts[3])
{
    for (int i = 2; i >= 0; i--) {
        int span = order[i] == 'y' ? 10000 : 100;
        parts[i] = (Part){digits % span, order[i] == 'y' ? 4 : 2};
        digits /= span;
    }
}

static bool take_parts(const char **at, const char *given, Part parts[3], char *separator)
{
    static const char *const weekdays[] = {"monday", "tuesday",  "wednesday", "thursday",
                                           "friday", "saturday", "sunday",    NULL};
    if (take_name(at, weekdays) != 0)
        skip(at, "., ");
    for (int i = 0; i < 3; i++) {
        if (i > 0) {
            *separator = **at;
            skip(at, "-/., ");
        }
        if (!take_part(at, &parts[i]))
            return false;
        if (i == 0 && parts[0].digits == 8) {
            split_compact(parts[0].value, *given != '\0' ? given : "ymd", parts);
            break;
        }
    }
    return true;
}

static Verdict order_by_habit(Converter *converter, const Part parts[3], char separator,
                              const char **order)
{
    int first = parts[0].value;
    int second = parts[1].value;
    if ((first > 12) != (second > 12) &&
        !value_shows(converter, first > 12 ? HABIT_DAY_FIRST : HABIT_MONTH_FIRST))
        return value_refuse(converter, "has day and month in another order than the rest", NULL);
    *order = converter->habit == HABIT_MONTH_FIRST ? "mdy" : "dmy";
    if (converter->habit != HABIT_UNKNOWN || first == second || first > 12)
        return VALUE_GOOD;
    converter->usual = separator == '.' ? HABIT_DAY_FIRST : HABIT_UNKNOWN;
    value_refuse(converter, "is ambiguous: either the day or the month may come first",
                 FORMAT_HINT);
    return VALUE_AMBIGUOUS;
}

static Verdict find_order(Converter *converter, const Part parts[3], char separator,
                          const char **order)
{
    const DateFormat *format = converter->format;
    bool has_long_year = parts[0].digits == 4 || parts[1].digits == 4 || parts[2].digits == 4;
    if (!has_long_year && !format->short_year)
        return value_refuse(converter, "has no four-digit year",
                            "Name the order with --date-format, such as DD/MM/YY or MM/DD/YY; "
                            "the years are then taken as 1969 to 2068.");
    bool year_first = has_long_year ? parts[0].digits == 4 : format->order[0] == 'y';
    if (parts[0].digits == 0)
        *order = "mdy";
    else if (parts[1].digits == 0)
        *order = year_first ? "ymd" : "dmy";
    else if (format->order[0] != '\0' && year_first == (format->order[0] == 'y'))
        *order = format->order;
    else if (year_first)
        *order = "ymd";
    else
        return order_by_habit(converter, parts, separator, order);
    return VALUE_GOOD;
}

static Verdict take_date(Converter *converter, const char **at, Moment *moment)
{
    Part parts[3];
    char separator = '\0';
    const char *order = NULL;
    if (!take_parts(at, converter->format->order, parts, &separator))
        return value_refuse(converter, "is not a date", NULL_HINT);
    Verdict verdict = find_order(converter, parts, separator, &order);
    if (verdict != VALUE_GOOD)
        return verdict;
    Part year = parts[strchr(order, 'y') - order];
    Part day = parts[strchr(order, 'd') - order];
    moment->year = year.value;
    if (year.digits == 2)
        moment->year += year.value < CENTURY_PIVOT ? 2000 : 1900;
    moment->month = parts[strchr(order, 'm') - order].value;
    moment->day = day.value;
    if ((year.digits != 2 && year.digits != 4) || day.digits == 0 || day.digits > 2 ||
        moment->month > 12 ||
        !g_date_valid_dmy((GDateDay)moment->day, (GDateMonth)moment->month,
                          (GDateYear)moment->year))
        return value_refuse(converter, "is no date of the calendar", NULL_HINT);
    return VALUE_GOOD;
}

/* Two digits below 60, after a colon if there is one. */
static bool take_sixtieths(const char **at, int *value)
{
    const char *digits = *at + (**at == ':');
    if (*digits < '0' || *digits > '5' || !g_ascii_isdigit(digits[1]))
        return false;
    *value = (digits[0] - '0') * 10 + (digits[1] - '0');
    *at = digits + 2;
    return true;
}

static bool take_zone(const char **at, Moment *moment)
{
    static const char *const utc[] = {"z", "utc", "gmt", NULL};
    skip(at, " ");
    take_name(at, utc);
    if (**at != '+' && **at != '-')
        return true;
    int sign = *(*at)++ == '-' ? -1 : 1;
    int hours = 0;
    int minutes = 0;
    int seconds = 0;
    if (!take_sixtieths(at, &hours) || hours > 15)
        return false;
    if (take_sixtieths(at, &minutes))
        take_sixtieths(at, &seconds);
    moment->offset = sign * (hours * 3600 + minutes * 60 + seconds);
    return true;
}

static bool take_time(const char **at, Moment *moment)
{
    static const char *const halves[] = {"am", "pm", NULL};
    Part hour = take_digits(at);
    if (hour.digits == 0 || **at != ':' || !take_sixtieths(at, &moment->minute))
        return false;
    if (**at == ':' && take_sixtieths(at, &moment->second) && (**at == '.' || **at == ',')) {
        moment->fraction = ++*at;
        for (; g_ascii_isdigit(**at); (*at)++)
            if (**at != '0')
                moment->fraction_digits = (size_t)(*at - moment->fraction) + 1;
    }
    skip(at, " ");
    int half = take_name(at, halves);
    moment->hour = half == 0 ? hour.value : hour.value % 12 + (half - 1) * 12;
    return hour.value <= (half == 0 ? 23 : 12) && take_zone(at, moment);
}

static void move_to_utc(Moment *moment)
{
    struct tm parts = {.tm_year = moment->year - 1900,
                       .tm_mon = moment->month - 1,
                       .tm_mday = moment->day,
                       .tm_hour = moment->hour,
                       .tm_min = moment->minute,
                       .tm_sec = moment->second - moment->offset};
    timegm(&parts);
    moment->year = parts.tm_year + 1900;
    moment->month = parts.tm_mon + 1;
    moment->day = parts.tm_mday;
    moment->hour = parts.tm_hour;
    moment->minute = parts.tm_min;
    moment->second = parts.tm_sec;
}

/* Three numbers, the last two of two digits; printf would take most of a load's time. */
static void write_triple(GString *out, int first, int width, char separator, int second, int third)
{
    char text[16];
    for (int i = width - 1; i >= 0; i--, first /= 10)
        text[i] = (char)('0' + first % 10);
    const char rest[] = {separator, (char)('0' + second / 10), (char)('0' + second % 10),
                         separator, (char)('0' + third / 10),  (char)('0' + third % 10)};
    memcpy(text + width, rest, sizeof rest);
    g_string_append_len(out, text, width + (int)sizeof rest);
}

static void write_moment(GString *out, TypeKind kind, const Moment *moment)
{
    if (kind != TYPE_TIME)
        write_triple(out, moment->year, moment->year > 9999 ? 5 : 4, '-', moment->month,
                     moment->day);
    if (kind == TYPE_DATE)
        return;
    if (kind != TYPE_TIME)
        g_string_append_c(out, ' ');
    write_triple(out, moment->hour, 2, ':', moment->minute, moment->second);
    if (moment->fraction_digits > 0)
        g_string_append_len(g_string_append_c(out, '.'), moment->fraction,
                            (gssize)moment->fraction_digits);
    if (kind == TYPE_TIMESTAMPTZ)
        g_string_append(out, "+00");
}

static Verdict check_loss(Converter *converter, Moment *moment)
{
    const Type *type = &converter->column->type;
    if (type->kind == TYPE_DATE &&
        moment->hour + moment->minute + moment->second + (int)moment->fraction_digits > 0)
        return value_refuse(converter, "has a time of day, which the column cannot hold", NULL);
    if (type->kind == TYPE_TIME && moment->offset != 0)
        return value_refuse(converter, "has a time zone, which the column cannot hold", NULL);
    size_t kept = (size_t)(type->size == TYPE_NO_SIZE ? FRACTION_DIGITS : type->size);
    if (moment->fraction_digits > kept && !converter->rounds)
        return value_refuse(converter, "has finer fractions of a second than the column",
                            "Allow them to be cut with --round.");
    moment->fraction_digits = MIN(moment->fraction_digits, kept);
    return VALUE_GOOD;
}

Verdict moment_convert(Converter *converter, const char *text)
{
    TypeKind kind = converter->column->type.kind;
    if (kind == TYPE_TIME ? strcmp(text, "24:00:00") == 0
                          : strcmp(text + (*text == '-'), "infinity") == 0) {
        g_string_append(converter->text, text);
        return VALUE_GOOD;
    }
    Moment moment = {0};
    Verdict verdict = kind == TYPE_TIME ? VALUE_GOOD : take_date(converter, &text, &moment);
    if (verdict != VALUE_GOOD)
        return verdict;
    if (kind == TYPE_TIME || *text != '\0') {
        skip(&text, "Tt, ");
        if (!take_time(&text, &moment) || *text != '\0')
            return value_refuse(converter, "has no valid time of day",
                                "Write it as 14:30, 14:30:05.25 or 2:30 PM, and a zone as Z or "
                                "+01:00.");
    }
    verdict = check_loss(converter, &moment);
    if (moment.offset != 0 && kind != TYPE_DATE)
        move_to_utc(&moment);
    write_moment(converter->text, kind, &moment);
    return verdict;
}
