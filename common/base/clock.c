#include "common/base/clock.h"

#include <glib.h>
#include <string.h>
#include <time.h>

char *clock_format(int64_t time, char text[TIME_TEXT_SIZE])
{
    time_t seconds = time / SECONDS;
    struct tm parts;
    size_t length = strftime(text, TIME_TEXT_SIZE, "%F %T", gmtime_r(&seconds, &parts));
    g_snprintf(text + length, TIME_TEXT_SIZE - length, ".%06d+00", (int)(time % SECONDS));
    return text;
}

char *clock_format_iso(int64_t time, char text[TIME_TEXT_SIZE])
{
    g_strdelimit(clock_format(time, text), " ", 'T');
    g_strlcpy(strchr(text, '+'), "Z", sizeof "Z");
    return text;
}

bool clock_parse(const char *text, int64_t *time)
{
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) parsed = g_date_time_new_from_iso8601(text, utc);
    if (parsed == NULL)
        return false;
    *time = g_date_time_to_unix(parsed) * SECONDS + g_date_time_get_microsecond(parsed);
    return true;
}
