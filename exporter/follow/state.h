/* What the follower's parts share. All of it belongs to the follower's thread. */
#pragma once

#include "exporter/follow/feed.h"
#include "exporter/follow/follower.h"
#include "exporter/follow/publication.h"
#include "exporter/follow/slot.h"
#include "exporter/follow/stream.h"
#include "exporter/tables/copier.h"
#include "exporter/verify/scan.h"

#define HORIZON_SECTION "cdc_horizon"

typedef enum {
    PHASE_NONE,
    PHASE_WANTED,
    PHASE_RUNNING,  /* changes that its snapshot does not see are held */
    PHASE_GATHERED, /* they go on to the side table, until the copy is made visible */
} CopyPhase;

typedef struct {
    CopyPhase phase;
    char *id;
    TablePlan *plan;
    Feed *feed;
    Errand *repair;     /* what it answers; may be NULL */
    const Scope *scope; /* the repair's, unless the whole table is copied */
    GPtrArray *held;    /* Step */
    size_t index;       /* in the copier */
    int64_t round;
    GHashTable *writers; /* whom it waits for; NULL before the first look */
    unsigned attempts;
    int64_t not_before;
    Error *failure; /* of the last attempt */
} TableCopy;

/* One target table. */
typedef struct {
    char *label;
    TablePlan
        *latest; /* as the catalog last showed it, perhaps with a problem; NULL if it is gone */
    TablePlan *known; /* as it is at the stream's position; NULL unless `live` is there */
    Feed *live;
    Lsn latest_at;        /* where the stream will have reached `latest`; 0 once it has */
    bool landed;          /* the target has the table */
    bool sound;           /* and it is right as of the stream's position */
    bool copied;          /* and it began as a copy */
    int64_t round;        /* of that copy */
    int64_t time_floor;   /* of its copy or last version; a later commit may bear an earlier time */
    bool published_whole; /* no open transaction wrote to it before it was published */
    GPtrArray *retired;   /* the names of columns that only the target still has */
    char *complaint;      /* the last problem that was logged */
    TableCopy copy;
} Track;

/* The copies that share one snapshot. */
typedef struct {
    Source *source;
    Copier *copier;
    Snapshot snapshot;
    Lsn barrier; /* every transaction that the snapshot sees committed before here */
    int64_t time;
    Parcel *hold; /* keeps the held steps' files from being swept */
} CopyJob;

/* The tables that are being verified in one snapshot. */
typedef struct {
    Source *source;
    GPtrArray *subjects;
    Snapshot snapshot;
    Lsn barrier; /* as a CopyJob's; 0 once the scan has begun */
    bool marked;
    Scan *scan;
    unsigned attempts;
    int64_t not_before;
    unsigned abandoned; /* tables that could not be verified */
} Audit;

/* The last look at the catalog. */
typedef struct {
    char *fingerprint;
    Snapshot snapshot;
    uint64_t horizon; /* the oldest transaction that the description did not see finish */
    Lsn flushed;
    int64_t source_time;
    int64_t next, next_whole;   /* when to look again, and when to describe even with no change */
    Publications *publications; /* NULL under wal2json */
} Poll;

struct Follower {
    const Config *config;
    Export *export;
    bool dormant;
    Source *control;
    Stream *stream;
    Slot slot;
    ServerIdentity server;
    Capture capture;
    Decoder *decoder;
    Compactor *compactor;

    GPtrArray *tracks;
    GHashTable *routes; /* by a Relation's serial */
    bool routes_stale;
    Poll poll;
    CopyJob job;
    Audit audit;
    uint32_t publication_id;
    bool reads_second;   /* of the two publications */
    uint64_t second_xid; /* no transaction from this one on is older than the second publication */
    Lsn second_at;       /* nor is any that commits after here */
    GArray *unseen;      /* uint32_t: commits that were read before any snapshot could see them */

    Lsn position; /* every transaction that committed before here has been read */
    bool in_transaction, skipping;
    uint32_t xid;
    int64_t commit_time;
    int64_t start_time; /* earlier transactions are passed over; 0 after the first that is not */

    Parcel *parcel; /* the next to be submitted */
    bool dirty;     /* the stored state is out of date */
    bool changed;   /* a table has had a change since the last parcel */
    Lsn submitted, confirmed;
    int64_t ticket;
    int64_t submit_time;
    Lsn milestone; /* once it is confirmed, all up to this time is published */
    int64_t milestone_time;
};

Db *follower_db(const Follower *follower);
/* A connection that describes no queries, as none can be followed. */
Source *connect_for_tables(const Config *config, Error *err);

/* track.c: one table's life. */
Track *track_add(Follower *follower, const char *label);
void track_free(Track *track);
/* Makes `plan` the layout in which changes go to the table itself, telling the target nothing. */
void track_follow(Follower *follower, Track *track, const TablePlan *plan);
/* Moves on to a later layout or name, with a step that does the same on the target. */
bool track_evolve(Follower *follower, Track *track, const TablePlan *plan, Error *err);
/* Stops sending changes to the table itself. */
bool track_unfollow(Follower *follower, Track *track, Error *err);
/* The table needs a new copy, for a reason that completes "because ...". */
bool track_lose(Follower *follower, Track *track, const char *reason, bool may_go_on, Error *err);
void track_retire_columns(Track *track, const Shape *old, const Shape *new);
const Error *track_problem(const Track *track);
void track_report(Track *track);
/* The latest time that the target's rows bear. */
int64_t track_latest_time(const Follower *follower, const Track *track);

/* memory.c: the follower's section of the batch's state. */
cJSON *memory_write(const Follower *follower);
void memory_read_tracks(Follower *follower, const cJSON *section);

/* poll.c: looks at the catalog. */
bool poll_catalog(Follower *follower, Error *err);
/* The same in the snapshot that the source is in. That is outdated unless `*current`. */
bool poll_in_snapshot(Follower *follower, Source *source, bool *current, Error *err);
/* The plans of mode "cdc" among these, each with a problem unless it can be followed. */
GPtrArray *poll_select_plans(Db *db, const Capture *capture, const GPtrArray *plans, Error *err);

/* reconcile.c: brings the tracks in line with the catalog. */
bool reconcile_tracks(Follower *follower, const GPtrArray *plans, Error *err);
/* Applies the descriptions that the stream has reached. */
bool reconcile_reached(Follower *follower, Error *err);

/* route.c: sends the stream's changes to their tables. */
GHashTable *routes_new(void);
bool route_change(Follower *follower, const Event *event, Error *err);
bool route_truncate(Follower *follower, const Event *event, Error *err);

/* copies.c: first copies and resyncs, beside the stream. */
void copy_clear(TableCopy *copy);
/* Abandons any copy under way, and with `again` asks for a new one. */
void copy_reset(Follower *follower, Track *track, bool again);
void copy_open_side(Follower *follower, Track *track);
/* Starts every wanted copy in the snapshot that job.source is in. */
void copies_start_all(Follower *follower);
/* Between transactions: starts, finishes and lands what it can. */
bool copies_tend(Follower *follower, Error *err);
/* Moves the gathered copies' held steps into the parcel. */
void copies_release(Follower *follower);
void copies_end_job(Follower *follower);

/* audit.c: verifying, beside the stream. */
bool audit_is_due(const Follower *follower);
/* Call at the start of each transaction. */
bool audit_transaction(Follower *follower, Error *err);
/* Between transactions. */
bool audit_tend(Follower *follower, Error *err);
void audit_end(Follower *follower);

/* submit.c: hands what has been read to the publisher, and confirms it to the source. */
bool submit_parcel(Follower *follower, Error *err);
bool submit_and_confirm(Follower *follower, Error *err);
bool submit_when_due(Follower *follower, Error *err);
