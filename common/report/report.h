/*
 * What a running program says of itself: the one source for its object under status/, its metrics
 * and health, the progress bars and the closing summary. Process-wide and safe from any thread.
 * Every call is cheap and does nothing harmful before report_start.
 */
#pragma once

#include "common/store/store.h"

typedef enum { COUNT_BATCHES, COUNT_ROWS, COUNT_BYTES, COUNT_SET_ASIDE } Counter;
typedef enum { GAUGE_RETAINED_WAL, GAUGE_UNREAD_WAL, GAUGE_BACKLOG } Gauge;

typedef enum {
    TABLE_WAITING, /* for its first copy */
    TABLE_COPYING,
    TABLE_CURRENT,
    TABLE_STALE, /* not right until a resync lands; on the importer, parked */
    TABLE_FAILED,
    TABLE_GONE, /* no longer on the source or in the configuration */
} TableStatus;

/* Carries over from the last run's report what still holds. The store must outlive report_finish.
 */
bool report_start(const Config *config, Side side, Store *store, bool once, Error *err);
/* Writes the last report; `failure` is NULL after a clean run. */
void report_finish(const Error *failure);
/* The store never answered that last write, so a thread still uses it: end without cleaning up. */
bool report_is_stuck(void);

/* Start-up is over, and work (or standing by) has begun. */
void report_ready(void);
/* The newest batch published or applied. `position` may be NULL. */
void report_batch(int64_t number, const char *position, int64_t source_time);
/* Nothing that the source committed before this time is still waiting on this side. */
void report_caught_up(int64_t source_time);
void report_count(Counter counter, int64_t amount);
/* COUNT_BATCHES, in this run alone. */
int64_t report_batches_done(void);
void report_gauge(Gauge gauge, int64_t value);
/* `note` says why, and may be NULL. */
void report_table(const char *label, TableStatus status, const char *note);
/* These labels are all that there are now, so any other table, even a failed one, has gone. */
void report_roll_call(const GPtrArray *labels);
/* Starts a copy's progress anew; `expected_rows` is an estimate, or 0. */
void report_copy_begun(const char *label, int64_t expected_rows);
void report_copy_rows(const char *label, int64_t more_rows);
/* Every row has been read; the table is still copying until its copy is published. */
void report_copy_read(const char *label);
void report_verification(const char *label, bool equal, const char *note);
/* A fault that the program is riding out; NULL once it has passed. */
void report_fault(const Error *fault);
