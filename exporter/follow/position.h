/* Places in the source's history: log positions, and which transactions a snapshot sees. */
#pragma once

#include "common/db/db.h"
#include "exporter/changes/decoder.h"

#define LSN_FORMAT "%X/%X"
#define LSN_PARTS(lsn) (unsigned)((lsn) >> 32), (unsigned)(lsn)

/* 0 for NULL, or for anything that is no LSN. */
Lsn lsn_parse(const char *text);

/* Commits a marker and waits for the flush, so that every earlier commit is at or before `*lsn`. */
bool log_barrier(Db *db, Lsn *lsn, Error *err);

/* A zeroed Snapshot sees nothing. */
typedef struct {
    uint64_t xmin, xmax;
    GArray *running; /* uint32_t */
} Snapshot;

/* Replaces the snapshot with what txid_current_snapshot() printed. */
void snapshot_parse(Snapshot *snapshot, const char *text);
void snapshot_copy(Snapshot *to, const Snapshot *from);
void snapshot_clear(Snapshot *snapshot);
/* For a transaction that has committed. */
bool snapshot_sees(const Snapshot *snapshot, uint32_t xid);
