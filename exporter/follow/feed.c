#include "exporter/follow/feed.h"

#include "exporter/changes/filter.h"
#include "exporter/sources/postgres/postgres.h"
#include "exporter/tables/mask.h"
#include "exporter/verify/sieve.h"

#include <string.h>

/* Room for one row, old or new. */
typedef struct {
    Cell *in_table_order;
    Cell *staged;
    char (*money)[MONEY_TEXT_SIZE];
    Masker *masker;
} RowSpace;

struct Feed {
    TablePlan *plan;
    Lane *lane;
    Filter *filter;
    Sieve *sieve;
    size_t *converted; /* the shape's columns whose staged form is not their text */
    size_t converted_count;
    int *own_places;
    RowSpace old, row;
};

static const Cell *stage_row(const Feed *feed, RowSpace *space, const int *places,
                             const Cell *cells)
{
    const TablePlan *plan = feed->plan;
    if (cells == NULL)
        return NULL;
    for (size_t i = 0; i < plan->shape->column_count; i++) {
        int place = places[plan->columns[i]];
        space->staged[i] = place < 0 ? (Cell){.state = CELL_UNCHANGED} : cells[place];
    }
    for (size_t i = 0; i < feed->converted_count; i++) {
        size_t column = feed->converted[i];
        space->staged[column] = postgres_stage_value(&plan->table->columns[plan->columns[column]],
                                                     space->staged[column], space->money[i]);
    }
    return masker_row(space->masker, space->staged);
}

static bool stage_change(Feed *feed, const int *places, const Change *change, Error *err)
{
    Change staged = *change;
    staged.old = stage_row(feed, &feed->old, places, change->old);
    staged.row = stage_row(feed, &feed->row, places, change->row);
    return (feed->sieve != NULL && !sieve_narrow(feed->sieve, &staged)) ||
           lane_add(feed->lane, &staged, err);
}

static bool take_filtered(void *feed, const Change *change, Error *err)
{
    return stage_change(feed, ((Feed *)feed)->own_places, change, err);
}

static RowSpace row_space(const Feed *feed)
{
    const TablePlan *plan = feed->plan;
    return (RowSpace){g_new(Cell, plan->table->column_count),
                      g_new(Cell, plan->shape->column_count),
                      g_malloc(feed->converted_count * MONEY_TEXT_SIZE), masker_new(plan)};
}

Feed *feed_new(Compactor *compactor, Db *db, const TablePlan *plan, LaneOptions lane)
{
    const SourceTable *table = plan->table;
    Feed *feed = g_new0(Feed, 1);
    feed->plan = plan_ref(plan);
    lane.shape = plan->shape;
    feed->lane = lane_new(compactor, &lane);
    feed->filter = table->rule.where == NULL ? NULL : filter_new(db, plan, take_filtered, feed);
    feed->converted = g_new(size_t, plan->shape->column_count);
    for (size_t i = 0; i < plan->shape->column_count; i++)
        if (postgres_needs_staging(&table->columns[plan->columns[i]]))
            feed->converted[feed->converted_count++] = i;
    feed->own_places = g_new(int, table->column_count);
    for (size_t i = 0; i < table->column_count; i++)
        feed->own_places[i] = (int)i;
    feed->old = row_space(feed);
    feed->row = row_space(feed);
    return feed;
}

void feed_set_scope(Feed *feed, const Scope *scope)
{
    feed->sieve = sieve_new(feed->plan->shape, scope);
}

bool feed_lacks_cells(const Feed *feed)
{
    return sieve_has_failed(feed->sieve);
}

static void row_space_clear(RowSpace *space)
{
    g_free(space->in_table_order);
    g_free(space->staged);
    g_free(space->money);
    masker_free(space->masker);
}

void feed_free(Feed *feed)
{
    if (feed == NULL)
        return;
    g_clear_pointer(&feed->filter, filter_free);
    sieve_free(feed->sieve);
    lane_free(feed->lane);
    row_space_clear(&feed->old);
    row_space_clear(&feed->row);
    g_free(feed->converted);
    g_free(feed->own_places);
    plan_unref(feed->plan);
    g_free(feed);
}

static const Cell *in_table_order(const SourceTable *table, RowSpace *space, const int *places,
                                  const Cell *cells)
{
    for (size_t i = 0; cells != NULL && i < table->column_count; i++) {
        Cell absent = {.state = table->columns[i].generated ? CELL_NULL : CELL_UNCHANGED};
        space->in_table_order[i] = places[i] < 0 ? absent : cells[places[i]];
    }
    return cells == NULL ? NULL : space->in_table_order;
}

bool feed_add(Feed *feed, const int *places, const Change *change, Error *err)
{
    if (feed->filter == NULL)
        return stage_change(feed, places, change, err);
    Change ordered = *change;
    ordered.old = in_table_order(feed->plan->table, &feed->old, places, change->old);
    ordered.row = in_table_order(feed->plan->table, &feed->row, places, change->row);
    return filter_add(feed->filter, &ordered, err);
}

bool feed_drain(Feed *feed, Error *err)
{
    return feed->filter == NULL || filter_flush(feed->filter, err);
}

bool feed_truncate(Feed *feed, int64_t time, Error *err)
{
    return feed_drain(feed, err) && lane_truncate(feed->lane, time, err);
}

bool feed_flush(Feed *feed, Error *err)
{
    return feed_drain(feed, err) && lane_flush(feed->lane, err);
}

char *feed_stage_text(Feed *feed, size_t column, const char *text)
{
    if (text == NULL)
        return NULL;
    char room[MONEY_TEXT_SIZE];
    const SourceColumn *source = &feed->plan->table->columns[feed->plan->columns[column]];
    Cell staged = masker_cell(feed->row.masker, column,
                              postgres_stage_value(source, cell_of(text, strlen(text)), room));
    return g_strndup(staged.data, staged.size);
}
