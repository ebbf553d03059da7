/* Writes a lane's rows in the simplest layout that holds them. */
#include "exporter/changes/lane.h"

#include "common/base/clock.h"

#include <string.h>

/* This many new rows repay a step of their own, which the importer copies straight in. */
#define WORTH_A_STEP 50000
#define WORTH_A_THREAD ((size_t)8 << 20)
#define LOOK_AHEAD 8
#define CACHE_LINE 64

typedef enum { ALL_ROWS, OLD_ROWS, NEW_ROWS } Part;

typedef struct {
    uint64_t rank;
    const HeldRow *row;
} Ranked;

typedef struct {
    const Lane *lane;
    const Step *step;
    Cell *cells, *origin;
    char *unchanged;
    char count[24];
    char time_text[TIME_TEXT_SIZE];
    int64_t time;
} RowWriter;

static bool cancelled_out(const Lane *lane, const HeldRow *row)
{
    return lane->shape->key_count == 0 ? row->count == 0
                                       : row->operation == ROW_DELETE && row->born;
}

static bool is_new(const HeldRow *row)
{
    return row->born && row->operation == ROW_UPSERT && !row->partial;
}

static bool belongs(const Lane *lane, const HeldRow *row, Part part)
{
    return !cancelled_out(lane, row) && (part == ALL_ROWS || is_new(row) == (part == NEW_ROWS));
}

/* Returns false if no row is left to stage. */
static bool choose_layout(const Lane *lane, Part part, Step *step)
{
    bool any = false, only_adds = true, all_born = true;
    bool keyed = lane->shape->key_count > 0;
    for (uint32_t i = 0; i < lane->held.count; i++) {
        const HeldRow *row = &lane->held.rows[i];
        if (!belongs(lane, row, part))
            continue;
        any = true;
        only_adds &= keyed ? row->operation == ROW_UPSERT : row->count == 1;
        all_born &= row->born;
        step->partial |= row->partial;
    }
    step->timed = lane->keep == KEEP_HISTORY || (lane->keep == KEEP_DELETED && !only_adds);
    if (!only_adds || step->partial || step->timed)
        step->layout = keyed ? LAYOUT_KEYED : LAYOUT_COUNTED;
    step->fresh = step->layout == LAYOUT_PLAIN && all_born;
    return any;
}

static void fill_unchanged(RowWriter *writer, const HeldRow *row, Cell *field)
{
    const Lane *lane = writer->lane;
    const Shape *shape = lane->shape;
    for (size_t i = 0; i <= shape->key_count; i++)
        field[i] = NULL_CELL;
    if (!row->partial)
        return;
    for (size_t i = 0; i < shape->column_count; i++)
        writer->unchanged[i] = writer->cells[i].state == CELL_UNCHANGED ? '1' : '0';
    field[0] = cell_of(writer->unchanged, shape->column_count);
    cells_unpack(lane->held.rows[row->origin].packed, writer->origin, shape->key, shape->key_count);
    for (size_t i = 0; i < shape->key_count; i++)
        field[1 + i] = writer->origin[shape->key[i]];
}

static void fill_cells(RowWriter *writer, const HeldRow *row)
{
    const Lane *lane = writer->lane;
    size_t width = lane->shape->column_count;
    size_t packed = row->operation == ROW_DELETE ? lane->key_span : width;
    cells_unpack(row->packed, writer->cells, lane->order, packed);
    for (size_t i = packed; i < width; i++)
        writer->cells[lane->order[i]] = NULL_CELL;

    Cell *field = writer->cells + width;
    if (writer->step->layout == LAYOUT_COUNTED) {
        int size = g_snprintf(writer->count, sizeof writer->count, "%" G_GINT64_FORMAT, row->count);
        *field++ = cell_of(writer->count, (size_t)size);
    } else if (writer->step->layout == LAYOUT_KEYED) {
        *field++ = cell_of(&row->operation, 1);
    }
    if (writer->step->timed) {
        if (row->time != writer->time)
            clock_format(row->time, writer->time_text);
        writer->time = row->time;
        *field++ = cell_of(writer->time_text, strlen(writer->time_text));
    }
    if (writer->step->partial)
        fill_unchanged(writer, row, field);
}

/* An integer's value, or the first bytes of anything else: near enough to the target's order. */
static uint64_t rank_of(const Lane *lane, const HeldRow *row)
{
    Cell first;
    cells_unpack(row->packed, &first, &(size_t){0}, 1);
    TypeKind kind = lane->shape->columns[lane->order[0]].type.kind;
    if (kind >= TYPE_SMALLINT && kind <= TYPE_BIGINT)
        return (uint64_t)cell_to_int(first);
    uint64_t start = 0;
    if (first.size > 0)
        memcpy(&start, first.data, MIN(first.size, sizeof start));
    return GUINT64_FROM_BE(start);
}

static int compare_ranks(const void *a, const void *b)
{
    const Ranked *first = a, *second = b;
    return (first->rank > second->rank) - (first->rank < second->rank);
}

/* In the key's order, the target visits each page of its index once. */
static GArray *choose_rows(const Lane *lane, Part part)
{
    GArray *rows = g_array_new(false, false, sizeof(Ranked));
    bool sorts = lane->shape->key_count > 0 && lane->keep == KEEP_CURRENT;
    bool in_order = true;
    Ranked last = {0};
    for (const HeldRow *row = lane->held.rows; row < lane->held.rows + lane->held.count; row++) {
        if (!belongs(lane, row, part))
            continue;
        uint64_t rank = sorts ? rank_of(lane, row) : 0;
        in_order &= rank >= last.rank;
        last = (Ranked){.rank = rank, .row = row};
        g_array_append_val(rows, last);
    }
    if (!in_order)
        g_array_sort(rows, compare_ranks);
    return rows;
}

/* Sorted rows lie scattered in memory. */
static void prefetch_rows(const GArray *rows, guint at)
{
    if (at + 2 * LOOK_AHEAD >= rows->len)
        return;
    __builtin_prefetch(g_array_index(rows, Ranked, at + 2 * LOOK_AHEAD).row);
    const HeldRow *row = g_array_index(rows, Ranked, at + LOOK_AHEAD).row;
    for (uint32_t offset = 0; offset < MIN(row->room, 8 * CACHE_LINE); offset += CACHE_LINE)
        __builtin_prefetch(row->packed + offset);
}

static bool emit_part(const Lane *lane, Part part, StagingArea *area, Error *err)
{
    g_autoptr(Step) step = step_new(ACTION_MERGE, lane->shape, lane->copy);
    step->at = lane->at;
    if (!choose_layout(lane, part, step))
        return true;

    g_autoptr(Stager) stager = stager_new(area, step);
    g_autofree Cell *cells = g_new(Cell, step_field_count(step));
    g_autofree Cell *origin = g_new(Cell, lane->shape->column_count);
    g_autofree char *unchanged = g_malloc(lane->shape->column_count);
    RowWriter writer = {.lane = lane,
                        .step = step,
                        .cells = cells,
                        .origin = origin,
                        .unchanged = unchanged,
                        .time = INT64_MIN};
    g_autoptr(GArray) rows = choose_rows(lane, part);
    if (lane->memory >= WORTH_A_THREAD)
        stager_compress_aside(stager);
    for (guint i = 0; i < rows->len; i++) {
        prefetch_rows(rows, i);
        fill_cells(&writer, g_array_index(rows, Ranked, i).row);
        if (!stager_write(stager, cells, err))
            return false;
    }
    if (!stager_finish(stager, err))
        return false;
    g_ptr_array_add(lane->steps, g_steal_pointer(&step));
    return true;
}

bool lane_emit(const Lane *lane, StagingArea *area, Error *err)
{
    uint32_t new_rows = 0;
    bool may_split = lane->shape->key_count > 0 && lane->keep == KEEP_CURRENT;
    for (uint32_t i = 0; may_split && i < lane->held.count; i++)
        new_rows += is_new(&lane->held.rows[i]);
    return new_rows < WORTH_A_STEP
               ? emit_part(lane, ALL_ROWS, area, err)
               : emit_part(lane, OLD_ROWS, area, err) && emit_part(lane, NEW_ROWS, area, err);
}
