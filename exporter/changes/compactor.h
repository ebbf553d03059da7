/*
 * Compacts changes to one row a key and stages them as `merge` steps (docs/formats.md). A Lane
 * takes the changes of one table in one shape. When the lanes together reach the memory cap they
 * all emit their steps and forget, even in mid-transaction. All of it belongs to one thread.
 */
#pragma once

#include "common/batch/stager.h"
#include "exporter/changes/change.h"

typedef struct Compactor Compactor;
typedef struct Lane Lane;

Compactor *compactor_new(StagingArea *area);
/* After its lanes. */
void compactor_free(Compactor *compactor);
void compactor_set_cap(Compactor *compactor, size_t bytes);
/* Has every lane emit what it holds, at a cost that follows the lanes that hold something. */
bool compactor_flush(Compactor *compactor, Error *err);
/* Roughly the uncompressed size of all that is held or was emitted since compactor_flush. */
size_t compactor_bytes(const Compactor *compactor);
/* The latest time that a version of this `history` table was given, or INT64_MIN. */
int64_t compactor_latest_time(const Compactor *compactor, const char *label);

typedef struct {
    const Shape *shape;
    const char *copy; /* the side table that it changes, as a mirror; NULL for the table itself */
    bool exact;       /* the target mirrors the source, so an inserted key cannot be there yet */
    GPtrArray *steps; /* borrowed; receives the Step items */
} LaneOptions;

Lane *lane_new(Compactor *compactor, const LaneOptions *options);
/* Drops what it has not emitted. */
void lane_free(Lane *lane);
/* Cells are in the shape's order, as staged. With no key in the shape, `old` is whole. */
bool lane_add(Lane *lane, const Change *change, Error *err);
/* Emits a `replace` after whatever must precede it. Never for a side table. */
bool lane_truncate(Lane *lane, int64_t time, Error *err);
bool lane_flush(Lane *lane, Error *err);
