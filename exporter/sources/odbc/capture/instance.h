/* Capture instances: which one serves a table, how far back it reaches, and the changes in it. */
#pragma once

#include "exporter/changes/change.h"
#include "exporter/sources/odbc/capture/log.h"
#include "exporter/tables/mask.h"

/* The name of the oldest instance that has all of the table's exported columns. */
char *instance_choose(OdbcSource *odbc, const SourceTable *table, Error *err);
/* Fails with ERROR_USAGE unless the table's changes can be followed exactly. */
bool instance_vet(OdbcSource *odbc, const SourceTable *table, Error *err);
/* Maps each instance's name to the hex of its oldest place, where that has been established. */
GHashTable *instance_starts(OdbcSource *odbc, Error *err);
/* A text that changes when any table is created, altered or dropped, capture tables included. */
char *instance_catalog_stamp(OdbcSource *odbc, Error *err);

typedef struct {
    const CaptureLog *log;
    LogPlace after, to;
    int64_t time;        /* of the commit at `to` */
    unsigned operations; /* the others are passed over */
} Window;

typedef struct {
    bool (*take)(void *context, const Change *change, Error *err);
    void *context;
    Masker *masker; /* may be NULL */
} ChangeSink;

/* Passes on the window's changes, in commit order. */
bool instance_read(OdbcSource *odbc, const TablePlan *plan, const char *instance,
                   const Window *window, const ChangeSink *sink, Error *err);
/* Appends the capture table's name. */
void instance_append_table(const OdbcSource *odbc, GString *sql, const char *instance);
