/*
 * How far SQL Server's capture job has got. The job reads the log some time after each commit, so
 * its newest position alone does not tell whether an earlier commit is still to come.
 */
#pragma once

#include "exporter/sources/odbc/dialect.h"

#include <string.h>

#define LSN_BYTES 10

/* In lower-case hex, so that strcmp orders them. */
typedef struct {
    char hex[2 * LSN_BYTES + 1];
} LogPlace;

/* Anything that is no such place, NULL included, gives the start of the log. */
LogPlace log_place(const char *hex);
LogPlace log_place_after(LogPlace place);

static inline int log_place_compare(LogPlace a, LogPlace b)
{
    return strcmp(a.hex, b.hex);
}

/* Start from {0}. Times are on the source's clock. */
typedef struct {
    int64_t now;
    LogPlace end;           /* the newest captured commit */
    int64_t captured_until; /* every commit before this time is at or before `end` */
    int64_t zone_offset;    /* of the local times in the capture tables */
    int64_t last_scan_end;
    bool cannot_see_scans;
} CaptureLog;

bool capture_log_refresh(CaptureLog *log, OdbcSource *odbc, Error *err);
/* A local time from a capture table; `fallback` for NULL. */
int64_t capture_log_time(const CaptureLog *log, const char *text, int64_t fallback);
/* The last of at most `span` commits after `from`, and its time. */
bool capture_log_step(const CaptureLog *log, OdbcSource *odbc, LogPlace from, int64_t span,
                      LogPlace *to, int64_t *time, Error *err);
bool capture_log_has_commit(OdbcSource *odbc, LogPlace place, bool *has, Error *err);

/* A small query. `kinds` has a letter for each column: "l" for a place, "t" for any other. */
Block *capture_query(OdbcSource *odbc, const char *sql, const char *kinds, Error *err);
