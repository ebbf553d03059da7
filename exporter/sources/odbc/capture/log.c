#include "exporter/sources/odbc/capture/log.h"

#include "common/base/clock.h"
#include "common/base/log.h"

#include <inttypes.h>

/* A datetime is rounded to 1/300 s. */
#define ROUNDING (4 * MILLISECONDS)

LogPlace log_place(const char *hex)
{
    LogPlace place = {{0}};
    size_t length = sizeof place.hex - 1;
    if (hex != NULL && strlen(hex) == length && strspn(hex, "0123456789abcdef") == length)
        memcpy(place.hex, hex, length);
    else
        memset(place.hex, '0', length);
    return place;
}

LogPlace log_place_after(LogPlace place)
{
    for (char *digit = place.hex + strlen(place.hex); digit-- > place.hex;) {
        *digit = "123456789abcdef0"[g_ascii_xdigit_value(*digit)];
        if (*digit != '0')
            break;
    }
    return place;
}

Block *capture_query(OdbcSource *odbc, const char *sql, const char *kinds, Error *err)
{
    size_t count = strlen(kinds);
    g_autofree Fetch *fetches = g_new0(Fetch, count);
    for (size_t i = 0; i < count; i++)
        fetches[i].kind = kinds[i] == 'l' ? FETCH_BINARY : FETCH_UTF16;
    return link_ask(odbc->link, (Question){.sql = sql, .fetches = fetches, .fetch_count = count},
                    err);
}

int64_t capture_log_time(const CaptureLog *log, const char *text, int64_t fallback)
{
    int64_t time = 0;
    return text != NULL && clock_parse(text, &time) ? time - log->zone_offset : fallback;
}

static bool read_clock(CaptureLog *log, OdbcSource *odbc, Error *err)
{
    g_autoptr(Block) clocks = link_query(odbc->link, "SELECT SYSUTCDATETIME(), SYSDATETIME()", err);
    int64_t local = 0;
    if (clocks == NULL)
        return false;
    if (!clock_parse(block_text(clocks, 0, 0), &log->now) ||
        !clock_parse(block_text(clocks, 0, 1), &local))
        return error_set(err, ERROR_FAILED, "cannot read the source's clock");
    int64_t offset = local - log->now;
    log->zone_offset = (offset + (offset < 0 ? -MINUTES : MINUTES) / 2) / MINUTES * MINUTES;
    return true;
}

/* A time in the future is from before the clocks went back. */
static void note_captured(CaptureLog *log, int64_t time)
{
    if (time <= log->now + MINUTES)
        log->captured_until = MAX(log->captured_until, time - ROUNDING);
}

/* A scan that found nothing proves that all was captured when it began. */
static bool read_scans(CaptureLog *log, OdbcSource *odbc, Error *err)
{
    g_autoptr(Block) scan =
        link_query(odbc->link,
                   "SELECT TOP (1) start_time, end_time FROM sys.dm_cdc_log_scan_sessions"
                   " WHERE session_id > 0 AND end_time >= start_time AND tran_count = 0"
                   " AND error_count = 0 ORDER BY session_id DESC",
                   err);
    if (scan == NULL && err->kind == ERROR_FAILED) {
        log->cannot_see_scans = true;
        log_warning("cannot see the capture job's scans (%s), so a copy or a run with --once may "
                    "wait five minutes for an idle source; GRANT VIEW DATABASE STATE avoids that",
                    err->message);
    }
    if (scan == NULL || scan->rows == 0)
        return scan != NULL || log->cannot_see_scans;
    note_captured(log, capture_log_time(log, block_text(scan, 0, 0), 0));
    /* Empty scans in a row share one entry, and each begins after the last has ended. */
    int64_t end = capture_log_time(log, block_text(scan, 0, 1), 0);
    if (end > log->last_scan_end)
        note_captured(log, log->last_scan_end);
    log->last_scan_end = end;
    return true;
}

bool capture_log_refresh(CaptureLog *log, OdbcSource *odbc, Error *err)
{
    if (!read_clock(log, odbc, err) || (!log->cannot_see_scans && !read_scans(log, odbc, err)))
        return false;
    g_autoptr(Block) newest = capture_query(
        odbc,
        "SELECT TOP (1) start_lsn, tran_end_time FROM cdc.lsn_time_mapping ORDER BY start_lsn DESC",
        "lt", err);
    if (newest == NULL)
        return false;
    log->end = log_place(newest->rows > 0 ? block_text(newest, 0, 0) : NULL);
    if (newest->rows > 0)
        note_captured(log, capture_log_time(log, block_text(newest, 0, 1), 0));
    return true;
}

bool capture_log_step(const CaptureLog *log, OdbcSource *odbc, LogPlace from, int64_t span,
                      LogPlace *to, int64_t *time, Error *err)
{
    g_autofree char *sql = g_strdup_printf(
        "SELECT TOP (1) start_lsn, tran_end_time FROM (SELECT TOP (%" PRId64 ") start_lsn,"
        " tran_end_time FROM cdc.lsn_time_mapping WHERE start_lsn > 0x%s AND start_lsn <= 0x%s"
        " ORDER BY start_lsn) commits ORDER BY start_lsn DESC",
        span, from.hex, log->end.hex);
    g_autoptr(Block) last = capture_query(odbc, sql, "lt", err);
    if (last == NULL)
        return false;
    *to = last->rows > 0 ? log_place(block_text(last, 0, 0)) : log->end;
    *time =
        capture_log_time(log, last->rows > 0 ? block_text(last, 0, 1) : NULL, log->captured_until);
    return true;
}

bool capture_log_has_commit(OdbcSource *odbc, LogPlace place, bool *has, Error *err)
{
    g_autofree char *sql =
        g_strdup_printf("SELECT 1 FROM cdc.lsn_time_mapping WHERE start_lsn = 0x%s", place.hex);
    g_autoptr(Block) found = link_query(odbc->link, sql, err);
    *has = found != NULL && found->rows > 0;
    return found != NULL;
}
