/* Durations and sizes as people write them. */
#include "common/base/clock.h"
#include "common/config/config.h"

#include <string.h>

/* About a century, or three petabytes: sums of such amounts cannot overflow. */
#define LARGEST 3.2e15

typedef struct {
    const char *spellings; /* each between spaces */
    int64_t amount;
} Unit;

static const Unit durations[] = {
    {" ms msec millisecond milliseconds ", MILLISECONDS},
    {" s sec secs second seconds ", SECONDS},
    {" m min mins minute minutes ", MINUTES},
    {" h hr hrs hour hours ", HOURS},
    {" d day days ", 24 * HOURS},
    {" w week weeks ", 7 * (24 * HOURS)},
    {0},
};

static const Unit sizes[] = {
    {" b byte bytes ", 1},
    {" k kb kib ", INT64_C(1) << 10},
    {" m mb mib ", INT64_C(1) << 20},
    {" g gb gib ", INT64_C(1) << 30},
    {" t tb tib ", INT64_C(1) << 40},
    {0},
};

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t");
}

static bool take_number(const char **text, double *number)
{
    g_autofree char *digits = g_strndup(*text, strspn(*text, "0123456789."));
    char *end = NULL;
    *number = g_ascii_strtod(digits, &end);
    *text = skip_blanks(*text + strlen(digits));
    return end != digits && *end == '\0';
}

static const Unit *take_unit(const char **text, const Unit *units)
{
    g_autoptr(GString) word = g_string_new(" ");
    for (; g_ascii_isalpha(**text); (*text)++)
        g_string_append_c(word, g_ascii_tolower(**text));
    g_string_append_c(word, ' ');
    *text = skip_blanks(*text);
    for (; units->spellings != NULL; units++)
        if (strstr(units->spellings, word->str) != NULL)
            return units;
    return NULL;
}

/* Sums terms such as "1h 30m". Only zero needs no unit. */
static bool parse_amount(const char *text, const Unit *units, int64_t *amount)
{
    double sum = 0;
    text = skip_blanks(text);
    do {
        double number = 0;
        if (!take_number(&text, &number))
            return false;
        if (number == 0 && *text == '\0')
            break;
        const Unit *unit = take_unit(&text, units);
        if (unit == NULL)
            return false;
        sum += number * (double)unit->amount;
    } while (*text != '\0');
    if (sum > LARGEST)
        return false;
    *amount = (int64_t)(sum + 0.5);
    return true;
}

bool parse_duration(const char *text, int64_t *microseconds)
{
    return parse_amount(text, durations, microseconds);
}

bool parse_size(const char *text, int64_t *bytes)
{
    return parse_amount(text, sizes, bytes);
}

char *format_duration(int64_t microseconds)
{
    int seconds = (int)MIN(microseconds / SECONDS, INT32_MAX);
    if (seconds < 1 && microseconds > 0)
        return g_strdup_printf("%dms", (int)(microseconds / MILLISECONDS));
    if (seconds < 60)
        return g_strdup_printf("%ds", seconds);
    if (seconds < 3600)
        return g_strdup_printf("%dm %ds", seconds / 60, seconds % 60);
    if (seconds < 86400)
        return g_strdup_printf("%dh %dm", seconds / 3600, seconds / 60 % 60);
    return g_strdup_printf("%dd %dh", seconds / 86400, seconds / 3600 % 24);
}

char *format_size(int64_t bytes)
{
    static const char *const names[] = {"B", "kB", "MB", "GB", "TB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < G_N_ELEMENTS(names); unit++)
        amount /= 1024;
    return g_strdup_printf("%.*f %s", unit == 0 ? 0 : 1, amount, names[unit]);
}
