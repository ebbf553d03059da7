/*
 * One program's account of itself, in memory and as its object under status/. A Status has no lock
 * of its own. Its text is already free of secrets and control characters.
 */
#pragma once

#include "common/base/json.h"
#include "common/report/report.h"

#define STATUS_PREFIX "status/"
#define STATUS_COUNTERS (COUNT_SET_ASIDE + 1)
#define STATUS_GAUGES (GAUGE_BACKLOG + 1)
#define STATUS_UNKNOWN (-1)

typedef enum { RUN_STARTING, RUN_RUNNING, RUN_RETRYING, RUN_STOPPED, RUN_FAILED } RunState;

extern const char *const run_state_names[];
extern const char *const table_status_names[];

typedef struct {
    char *label;
    TableStatus status;
    char *note;
    int64_t since;     /* it has had this status */
    int64_t updated;   /* anything but the verification */
    int64_t copy_read; /* when its last row was, or 0 */
    int64_t copy_began, copied_rows, expected_rows;
    int64_t verified; /* 0 if never */
    bool equal;
    char *verdict;
} TableReport;

typedef struct {
    RunState state;
    char *host;
    int64_t started, written;
    int64_t heartbeat; /* a live program writes again within this time */
    int64_t batch;
    char *position;
    int64_t caught_up;
    int64_t counters[STATUS_COUNTERS];
    int64_t gauges[STATUS_GAUGES];
    int64_t retries;
    char *error, *hint;
    int64_t error_time;
    GTree *tables; /* label -> TableReport */
} Status;

Status *status_new(void);
void status_free(Status *status);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Status, status_free)

/* The label as a TableReport has it; the caller frees it. */
char *status_label(const char *label);
void status_mark_gone(TableReport *table, int64_t time, const char *note);
/* Adds the table if it is new. */
TableReport *status_table(Status *status, const char *label);
/* Borrowed TableReport items, by label. */
GPtrArray *status_tables(const Status *status);
/* Replaces the field with a printable copy of the text, or with NULL. */
void status_set_text(char **field, const char *text);
/* Takes over whatever an earlier run, or a twin, knows better. */
void status_merge(Status *status, const Status *other);
/* Adds what an importer cannot tell from batches: that none is due, or that a table has gone. */
void status_learn(Status *importer, const Status *exporter);

/* `name` is the importer's, or NULL. */
char *status_key(Side side, const char *name);
cJSON *status_to_json(const Status *status);
/* `*status` is NULL if there is no such object. */
bool status_fetch(Store *store, const char *key, Status **status, Error *err);
