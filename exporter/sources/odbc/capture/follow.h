/*
 * Mode "cdc" on SQL Server. Each turn reads the commits after the stored position from every live
 * table's capture table, and publishes them as one parcel.
 *
 * A snapshot has no exact place in the log. So a copy gets every change from a place before its
 * snapshot to a place after it, which by key gives the right rows, and only then becomes visible.
 */
#pragma once

#include "exporter/changes/compactor.h"
#include "exporter/sources/odbc/capture/roster.h"
#include "exporter/tables/copier.h"
#include "exporter/verify/scan.h"

typedef struct {
    Source *snapshot;
    LogPlace start;             /* a place before it */
    int64_t begun_at, taken_at; /* times before and after it, on the source's clock */
    Source *reader;
    GPtrArray *subjects;
    Scan *scan;
} CaptureAudit;

typedef struct {
    Export *export;
    OdbcSource *odbc;
    Roster roster;
    Compactor *compactor;
    CaptureLog log;
    GHashTable *starts;
    char *stamp;
    int64_t began; /* on the source's clock */

    LogPlace position, stored_position;
    int64_t span; /* how many commits a parcel takes */
    bool behind;
    int64_t planned_at, parcel_due, progress_at; /* monotonic */
    bool noticed_wait;

    Source *copy_source;
    Copier *copier;
    size_t copy_count;
    LogPlace copy_start; /* a place before the copier's snapshot */

    CaptureAudit audit;
    unsigned unverified;
} Follow;

bool capture_catalog_changed(Follow *follow);
Source *capture_open_snapshot(const Follow *follow, Error *err);

bool capture_copies_needed(const Follow *follow, const Tracked *table);
/* Whether the capture tables have every commit that the table's finished copy could have seen. */
bool capture_copies_ready(const Follow *follow, const Tracked *table);
/* `gathered` gets the tables whose copies have ended since the last turn. */
bool capture_copies_watch(Follow *follow, GPtrArray *gathered, Error *err);
/* Abandons the copies that are no longer wanted and, once none is left, starts those that are. */
bool capture_copies_tend(Follow *follow, Error *err);
void capture_copies_end(Follow *follow);

/* Fails with ERROR_DECISION at a gap that no new copy is to close. */
bool capture_gaps_check(Follow *follow, bool knows_position, Error *err);
/* For after a read: the cleanup job raises an instance's start before it deletes. */
bool capture_gaps_check_again(Follow *follow, Error *err);

/* Publishes the next commits, and the copies that they complete. */
bool capture_parcels_advance(Follow *follow, Error *err);
/* For source.start = "now": makes the tables live with no copy. */
bool capture_parcels_start_empty(Follow *follow, Error *err);
/* Takes the parcel, adds the state and the position, and waits until it is stored. */
bool capture_parcels_publish(Follow *follow, Parcel *parcel, Error *err);

bool capture_audit_is_due(const Follow *follow);
/* Begins or finishes a verification. Call it after the log has been looked at. */
bool capture_audit_tend(Follow *follow, Error *err);
bool capture_audit_is_ready(const Follow *follow);
/* Starts the scan of one that is ready, once the position is at the log's end. */
bool capture_audit_mark(Follow *follow, Error *err);
void capture_audit_end(Follow *follow);
