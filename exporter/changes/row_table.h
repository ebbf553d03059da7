/*
 * Rows packed into an arena, in order of arrival, and found by their leading cells: the key.
 * Nothing is allocated for a single row, and nothing is freed until the table is cleared.
 */
#pragma once

#include "common/batch/csv.h"

typedef struct {
    char *packed;
    uint32_t key_size, room;
    /* The rest is the caller's, and starts at zero. */
    union {
        int64_t time;
        int64_t count;
    };
    uint32_t origin;
    char operation;
    bool partial, born;
} HeldRow;

typedef struct {
    uint32_t hash, number; /* 0 for an empty slot, otherwise the row's index plus one */
} RowSlot;

/* All zeroes is an empty table. Adding a row moves the HeldRow items, but not what they pack. */
typedef struct {
    HeldRow *rows;
    uint32_t count, room;
    RowSlot *slots;
    uint32_t slot_count, key_count;
    GPtrArray *blocks;
    char *unused;
    size_t unused_size, block_bytes;
} RowTable;

void row_table_clear(RowTable *table);
size_t row_table_memory(const RowTable *table);

/* The key's slot, which lasts until the next call. If it is empty, the caller must fill it. */
RowSlot *row_table_slot(RowTable *table, const char *key, size_t size);
/* Appends a row and, given a slot, makes it the one that its key finds. */
HeldRow *row_table_add(RowTable *table, RowSlot *slot, const GString *packed, size_t key_size);
/* Overwrites a row with one that has the same key. */
void row_table_rewrite(RowTable *table, HeldRow *row, const GString *packed);

/* Appends these columns' cells. */
void cells_pack(GString *packed, const Cell *cells, const size_t *columns, size_t count);
/* Fills these columns' cells, which borrow from `packed`, and returns what follows them. */
const char *cells_unpack(const char *packed, Cell *cells, const size_t *columns, size_t count);
