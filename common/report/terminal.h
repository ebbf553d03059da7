/* A Status as people see it while the program runs. Each result is the caller's to free. */
#pragma once

#include "common/report/status.h"

/* One line for each table that this run is copying, as many as the terminal has room for. */
char *terminal_progress(const Status *status, int64_t now);
/* Ends a `--once` run: a table on a terminal, and elsewhere a log line. */
void terminal_summarise(const Status *status, Side side);
/* With thousands separators. */
char *format_count(int64_t count);
