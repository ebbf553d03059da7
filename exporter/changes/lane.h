/* What the compactor's own files share. */
#pragma once

#include "exporter/changes/compactor.h"
#include "exporter/changes/row_table.h"

/* Gives each of a table's transactions a time later than the one before. */
typedef struct {
    uint64_t transaction;
    bool transaction_known; /* a truncate does not name its own */
    int64_t committed, time;
} TableClock;

/*
 * Of a HeldRow, `count` is for a table with no key and the rest for one with a key. `origin` is the
 * index of a row with the key under which the target has a `partial` row's unchanged cells. `born`
 * says that the target has no live row with this key, so none needs to be retired.
 */
struct Lane {
    Compactor *compactor;
    Shape *shape;
    char *copy;
    GPtrArray *steps;
    bool exact;
    Keep keep;
    TableClock *clock;

    size_t *order;   /* columns as packed: the key's, then the others */
    size_t key_span; /* how many of them find a row; all, in a table with no key */
    Cell *cells, *earlier;
    RowTable held;
    uint32_t indexed; /* rows from here on are appended inserts that no slot finds yet */
    int64_t at;
    size_t memory; /* as last reported to the compactor */
    GList link;    /* among the lanes that hold something; its data is NULL otherwise */
};

/* Stages the held rows as one step or two, unless they cancel out. */
bool lane_emit(const Lane *lane, StagingArea *area, Error *err);
