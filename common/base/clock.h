/* Times are microseconds: since 1970 in UTC (g_get_real_time), or monotonic for deadlines. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MILLISECONDS INT64_C(1000)
#define SECONDS INT64_C(1000000)
#define MINUTES (60 * SECONDS)
#define HOURS (60 * MINUTES)

#define TIME_TEXT_SIZE 32

/* Writes "2024-01-31 12:00:00.000000+00", which is also a literal in both SQL dialects. */
char *clock_format(int64_t time, char text[TIME_TEXT_SIZE]);
/* Writes "2024-01-31T12:00:00.000000Z", which is what readers of JSON expect. */
char *clock_format_iso(int64_t time, char text[TIME_TEXT_SIZE]);
/* Reads both forms, and the rest of ISO 8601; a time with no zone is UTC. */
bool clock_parse(const char *text, int64_t *time);
