#include "exporter/changes/lane.h"

#include <string.h>

/* Emitting takes a further file's worth, 16 MB. */
#define MEMORY_CAP ((size_t)80 << 20)

struct Compactor {
    StagingArea *area;
    size_t cap, memory, bytes;
    GQueue holding;     /* Lane */
    GHashTable *clocks; /* TableClock by table, since it must outlast a change of shape */
    GString *packed;
};

Compactor *compactor_new(StagingArea *area)
{
    Compactor *compactor = g_new0(Compactor, 1);
    compactor->area = area;
    compactor->cap = MEMORY_CAP;
    compactor->clocks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    compactor->packed = g_string_new(NULL);
    return compactor;
}

void compactor_free(Compactor *compactor)
{
    if (compactor == NULL)
        return;
    g_hash_table_unref(compactor->clocks);
    g_string_free(compactor->packed, true);
    g_free(compactor);
}

void compactor_set_cap(Compactor *compactor, size_t bytes)
{
    compactor->cap = bytes;
}

static bool flush_lanes(Compactor *compactor, Error *err)
{
    while (compactor->holding.head != NULL)
        if (!lane_flush(compactor->holding.head->data, err))
            return false;
    return true;
}

bool compactor_flush(Compactor *compactor, Error *err)
{
    compactor->bytes = 0;
    return flush_lanes(compactor, err);
}

size_t compactor_bytes(const Compactor *compactor)
{
    return compactor->bytes;
}

int64_t compactor_latest_time(const Compactor *compactor, const char *label)
{
    const TableClock *clock = g_hash_table_lookup(compactor->clocks, label);
    return clock == NULL ? INT64_MIN : clock->time;
}

static TableClock *clock_of(Compactor *compactor, const Shape *shape)
{
    g_autofree char *label = shape_label(shape);
    TableClock *clock = g_hash_table_lookup(compactor->clocks, label);
    if (clock == NULL) {
        clock = g_new0(TableClock, 1);
        clock->committed = clock->time = INT64_MIN;
        g_hash_table_insert(compactor->clocks, g_steal_pointer(&label), clock);
    }
    return clock;
}

Lane *lane_new(Compactor *compactor, const LaneOptions *options)
{
    const Shape *shape = options->shape;
    Lane *lane = g_new0(Lane, 1);
    lane->compactor = compactor;
    lane->shape = shape_ref(shape);
    lane->copy = g_strdup(options->copy);
    lane->steps = options->steps;
    lane->keep = options->copy == NULL ? shape->keep : KEEP_CURRENT;
    /* A deleted row that was kept still holds its key. */
    lane->exact = options->exact && lane->keep != KEEP_DELETED;
    lane->clock = lane->keep == KEEP_HISTORY ? clock_of(compactor, shape) : NULL;
    lane->cells = g_new(Cell, shape->column_count);
    lane->earlier = g_new(Cell, shape->column_count);
    lane->key_span = shape->key_count > 0 ? shape->key_count : shape->column_count;
    lane->order = g_new(size_t, shape->column_count);
    size_t placed = 0;
    for (; placed < shape->key_count; placed++)
        lane->order[placed] = shape->key[placed];
    for (size_t i = 0; i < shape->column_count; i++)
        if (!shape_is_key(shape, i))
            lane->order[placed++] = i;
    return lane;
}

static void forget(Lane *lane)
{
    if (lane->link.data != NULL)
        g_queue_unlink(&lane->compactor->holding, &lane->link);
    lane->link.data = NULL;
    lane->compactor->memory -= lane->memory;
    lane->memory = 0;
    lane->indexed = 0;
    row_table_clear(&lane->held);
}

void lane_free(Lane *lane)
{
    if (lane == NULL)
        return;
    forget(lane);
    shape_unref(lane->shape);
    g_free(lane->copy);
    g_free(lane->order);
    g_free(lane->cells);
    g_free(lane->earlier);
    g_free(lane);
}

bool lane_flush(Lane *lane, Error *err)
{
    if (lane->held.count > 0 && !lane_emit(lane, lane->compactor->area, err))
        return false;
    forget(lane);
    return true;
}

/* `transaction` is NULL for a truncate. */
static int64_t time_of(Lane *lane, const uint64_t *transaction, int64_t committed)
{
    TableClock *clock = lane->clock;
    if (clock == NULL)
        return committed;
    bool comparable = transaction != NULL && clock->transaction_known;
    if (comparable ? *transaction != clock->transaction : committed != clock->committed)
        *clock = (TableClock){.committed = committed, .time = MAX(committed, clock->time + 1)};
    if (transaction != NULL) {
        clock->transaction = *transaction;
        clock->transaction_known = true;
    }
    return clock->time;
}

bool lane_truncate(Lane *lane, int64_t time, Error *err)
{
    if (lane->keep == KEEP_CURRENT)
        forget(lane);
    else if (!lane_flush(lane, err))
        return false;
    Step *step = step_new(ACTION_REPLACE, lane->shape, NULL);
    step->at = time_of(lane, NULL, time);
    g_ptr_array_add(lane->steps, step);
    return true;
}

static GString *pack_key(Lane *lane, const Cell *cells)
{
    GString *packed = lane->compactor->packed;
    packed->len = 0;
    cells_pack(packed, cells, lane->order, lane->key_span);
    return packed;
}

/* Follows pack_key. */
static GString *pack_rest(Lane *lane, const Cell *cells)
{
    cells_pack(lane->compactor->packed, cells, lane->order + lane->key_span,
               lane->shape->column_count - lane->key_span);
    return lane->compactor->packed;
}

static HeldRow *row_in(const Lane *lane, const RowSlot *slot)
{
    return slot->number == 0 ? NULL : &lane->held.rows[slot->number - 1];
}

static HeldRow *hold(Lane *lane, RowSlot *slot, const GString *packed, size_t key_size)
{
    lane->compactor->bytes += packed->len;
    return row_table_add(&lane->held, slot, packed, key_size);
}

/* While a step holds nothing but inserts of new rows, none of them needs to be found. */
static bool may_append(const Lane *lane, const Change *change)
{
    return change->operation == OPERATION_INSERT && lane->indexed == 0 &&
           (lane->shape->key_count == 0 || (lane->exact && lane->keep == KEEP_CURRENT));
}

static void append(Lane *lane, const Cell *cells)
{
    GString *packed = pack_key(lane, cells);
    size_t key_size = packed->len;
    HeldRow *row = hold(lane, NULL, pack_rest(lane, cells), key_size);
    row->count = 1;
    row->operation = ROW_UPSERT;
    row->born = lane->shape->key_count > 0;
}

static void index_appended(Lane *lane)
{
    for (; lane->indexed < lane->held.count; lane->indexed++) {
        HeldRow *row = &lane->held.rows[lane->indexed];
        RowSlot *slot = row_table_slot(&lane->held, row->packed, row->key_size);
        HeldRow *equal = row_in(lane, slot);
        if (equal != NULL) {
            row->count += equal->count;
            equal->count = 0;
            equal->operation = ROW_DELETE;
        }
        slot->number = lane->indexed + 1;
    }
}

static void count_row(Lane *lane, const Cell *cells, int count)
{
    const GString *packed = pack_key(lane, cells);
    RowSlot *slot = row_table_slot(&lane->held, packed->str, packed->len);
    HeldRow *row = slot->number != 0 ? row_in(lane, slot) : hold(lane, slot, packed, packed->len);
    row->count += count;
}

/* History keeps an earlier transaction's version as it is. */
static bool may_overwrite(const Lane *lane, const HeldRow *row)
{
    return lane->keep != KEEP_HISTORY || row->time == lane->at;
}

/* Returns the index of a row with that key. */
static uint32_t vacate(Lane *lane, RowSlot *slot, const GString *key)
{
    HeldRow *row = row_in(lane, slot);
    if (row != NULL && row->operation != ROW_UPSERT)
        return slot->number - 1;
    if (row == NULL || !may_overwrite(lane, row))
        row = hold(lane, slot, key, key->len);
    bool retired = lane->keep == KEEP_DELETED && row->operation == ROW_UPSERT;
    row->operation = retired ? ROW_RETIRED : ROW_DELETE;
    row->partial &= retired;
    row->time = lane->at;
    return slot->number - 1;
}

/* Fills unchanged cells from a version that this step holds. Returns whether any are left. */
static bool inherit(Lane *lane, const HeldRow *earlier)
{
    bool partial = false;
    cells_unpack(earlier->packed, lane->earlier, lane->order, lane->shape->column_count);
    for (size_t i = 0; i < lane->shape->column_count; i++) {
        if (lane->cells[i].state == CELL_UNCHANGED)
            lane->cells[i] = lane->earlier[i];
        partial |= lane->cells[i].state == CELL_UNCHANGED;
    }
    return partial;
}

static bool same_key(const Lane *lane, const Cell *old, const Cell *row)
{
    for (size_t i = 0; i < lane->key_span; i++) {
        Cell a = old[lane->order[i]], b = row[lane->order[i]];
        if (a.state != b.state ||
            (a.state == CELL_VALUE && (a.size != b.size || memcmp(a.data, b.data, a.size) != 0)))
            return false;
    }
    return true;
}

/* `row` is the lane's own cells if it is `partial`. */
static void upsert(Lane *lane, const Change *change, const Cell *row, bool partial)
{
    bool moves = change->old != NULL && !same_key(lane, change->old, row);
    GString *packed = pack_key(lane, moves ? change->old : row);
    RowSlot *slot = row_table_slot(&lane->held, packed->str, packed->len);
    const HeldRow *earlier = row_in(lane, slot);
    bool inherits = partial && earlier != NULL && earlier->operation != ROW_DELETE;
    uint32_t origin = inherits ? earlier->origin : 0;
    if (inherits)
        partial = inherit(lane, earlier);
    if (moves) {
        uint32_t vacated = vacate(lane, slot, packed);
        origin = inherits ? origin : vacated;
        pack_key(lane, row);
        slot = row_table_slot(&lane->held, packed->str, packed->len);
    }

    size_t key_size = packed->len;
    pack_rest(lane, row);
    HeldRow *held = row_in(lane, slot);
    if (held != NULL && may_overwrite(lane, held)) {
        lane->compactor->bytes += packed->len - MIN(packed->len, held->room);
        row_table_rewrite(&lane->held, held, packed);
    } else {
        held = hold(lane, slot, packed, key_size);
        held->born = lane->exact && (moves || change->operation == OPERATION_INSERT);
    }
    held->operation = ROW_UPSERT;
    held->time = lane->at;
    held->partial = partial;
    held->origin = inherits || moves ? origin : slot->number - 1;
}

static bool has_unchanged(const Cell *cells, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (cells[i].state == CELL_UNCHANGED)
            return true;
    return false;
}

/* A value that was left out for its size is never NULL, so a NULL in `old` says nothing. */
static void fill_from_old(Lane *lane, const Change *change)
{
    size_t width = lane->shape->column_count;
    size_t known = change->old == NULL ? 0 : change->old_is_whole ? width : lane->key_span;
    memcpy(lane->cells, change->row, width * sizeof(Cell));
    for (size_t i = 0; i < known; i++) {
        size_t column = lane->order[i];
        if (lane->cells[column].state == CELL_UNCHANGED && change->old[column].state == CELL_VALUE)
            lane->cells[column] = change->old[column];
    }
}

static bool identifies(const Lane *lane, const Cell *cells, Error *err)
{
    for (size_t i = 0; cells != NULL && i < lane->key_span; i++) {
        if (cells[lane->order[i]].state != CELL_UNCHANGED)
            continue;
        g_autofree char *label = shape_label(lane->shape);
        error_set(err, ERROR_DECISION, "cannot tell which row of table %s a change is for", label);
        error_detail(err, "The source's log leaves out column \"%s\".",
                     lane->shape->columns[lane->order[i]].name);
        return error_hint(err, "Give the table REPLICA IDENTITY FULL, then run "
                               "\"redferry-export resync\" for it.");
    }
    return true;
}

static void compact(Lane *lane, const Change *change, const Cell *row, bool partial)
{
    index_appended(lane);
    if (lane->shape->key_count == 0) {
        if (change->old != NULL)
            count_row(lane, change->old, -1);
        if (row != NULL)
            count_row(lane, row, 1);
    } else if (row != NULL) {
        upsert(lane, change, row, partial);
    } else {
        const GString *key = pack_key(lane, change->old);
        vacate(lane, row_table_slot(&lane->held, key->str, key->len), key);
    }
    lane->indexed = lane->held.count;
}

bool lane_add(Lane *lane, const Change *change, Error *err)
{
    Compactor *compactor = lane->compactor;
    const Cell *row = change->row;
    bool partial = row != NULL && has_unchanged(row, lane->shape->column_count);
    if (partial) {
        fill_from_old(lane, change);
        row = lane->cells;
        partial = has_unchanged(row, lane->shape->column_count);
    }
    if (!identifies(lane, change->old, err) || (partial && !identifies(lane, row, err)))
        return false;

    lane->at = time_of(lane, &change->transaction, change->time);
    if (row != NULL && !partial && may_append(lane, change))
        append(lane, row);
    else
        compact(lane, change, row, partial);

    if (lane->link.data == NULL) {
        lane->link.data = lane;
        g_queue_push_tail_link(&compactor->holding, &lane->link);
    }
    size_t memory = row_table_memory(&lane->held);
    compactor->memory += memory - lane->memory;
    lane->memory = memory;
    return compactor->memory < compactor->cap || flush_lanes(compactor, err);
}
