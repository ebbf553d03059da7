#include "exporter/follow/state.h"

#include "common/base/clock.h"
#include "common/base/stop.h"
#include "exporter/follow/layout.h"
#include "exporter/sources/postgres/labels.h"

#include <string.h>

#define VISIBILITY_RETRY (5 * MILLISECONDS)
/* wal2json can make a new Relation for any change. */
#define MOST_RELATIONS 65536

typedef struct {
    int place;
    GHashTable *labels;
} EnumColumn;

/* How one relation's changes reach one feed. */
typedef struct {
    Track *track;
    bool side;
    int *places;     /* NULL if the relation shows another layout */
    bool identifies; /* its identity holds the key */
    bool whole;      /* its identity is every column, which wal2json does not say outright */
    bool keyless;
    unsigned operations;
    GArray *enums; /* EnumColumn, with the newest labels; NULL for none */
} Route;

static void route_clear(void *route)
{
    g_free(((Route *)route)->places);
    g_clear_pointer(&((Route *)route)->enums, g_array_unref);
}

static void enum_column_clear(void *column)
{
    g_hash_table_unref(((EnumColumn *)column)->labels);
}

GHashTable *routes_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
}

static bool is_heap(const Heap *heap, const Relation *relation)
{
    return relation->id != 0 ? relation->id == heap->id
                             : strcmp(relation->name, heap->name) == 0 &&
                                   strcmp(relation->schema, heap->schema) == 0;
}

static bool holds(const TablePlan *plan, const Relation *relation)
{
    if (plan == NULL)
        return false;
    const SourceTable *table = plan->table;
    if (relation->id == 0) {
        for (guint i = 0; i < table->heaps->len; i++)
            if (is_heap(&g_array_index(table->heaps, Heap, i), relation))
                return true;
        return false;
    }
    for (guint i = 0; i < table->ancestors->len; i++)
        if (g_array_index(table->ancestors, uint32_t, i) == relation->id)
            return true;
    return source_table_heap(table, relation->id) != NULL;
}

/* DDL comes with a new Relation, and the catalog must have seen it before the rows are judged. */
static bool catch_up_catalog(Follower *follower, Error *err)
{
    for (bool first = true; !snapshot_sees(&follower->poll.snapshot, follower->xid); first = false)
        if ((!first && !stop_sleep(VISIBILITY_RETRY, err)) || !poll_catalog(follower, err))
            return false;
    return true;
}

static bool adapt_live(Follower *follower, Track *track, const Relation *relation, Error *err)
{
    g_autofree int *places = layout_match(track->known->table, relation);
    if (places != NULL)
        return true;
    g_autoptr(TablePlan) between =
        track->sound ? layout_between(follower->config, track->known, track->latest, relation)
                     : NULL;
    if (between != NULL)
        return track_evolve(follower, track, between, err);
    return track->latest == NULL
               ? track_unfollow(follower, track, err)
               : track_lose(follower, track, "it had columns that the catalog does not explain",
                            false, err);
}

static void add_enums(Route *route, const TablePlan *plan)
{
    const TablePlan *latest = route->track->latest;
    for (size_t i = 0; latest != NULL && i < plan->shape->column_count; i++) {
        const SourceColumn *column = &plan->table->columns[plan->columns[i]];
        const SourceColumn *now = column->type_parts == NULL
                                      ? NULL
                                      : source_table_column_numbered(latest->table, column->number);
        int place = route->places[plan->columns[i]];
        if (now == NULL || now->labels == NULL || now->type_id != column->type_id || place < 0)
            continue;
        if (route->enums == NULL) {
            route->enums = g_array_new(false, false, sizeof(EnumColumn));
            g_array_set_clear_func(route->enums, enum_column_clear);
        }
        g_array_append_val(route->enums, ((EnumColumn){place, g_hash_table_ref(now->labels)}));
    }
}

static void add_route(GArray *routes, Track *track, bool side, const Relation *relation)
{
    const TablePlan *plan = side ? track->copy.plan : track->known;
    Route route = {.track = track,
                   .side = side,
                   .places = layout_match(plan->table, relation),
                   .identifies = true,
                   .keyless = plan->shape->key_count == 0,
                   .operations = plan->shape->operations};
    for (size_t i = 0; route.places != NULL && i < plan->shape->key_count; i++) {
        int place = route.places[plan->columns[plan->shape->key[i]]];
        route.identifies &= place >= 0 && relation->columns[place].in_identity;
    }
    route.whole = relation->id == 0 && route.places != NULL;
    for (size_t i = 0; route.whole && i < plan->table->column_count; i++)
        route.whole = plan->table->columns[i].generated ||
                      (route.places[i] >= 0 && relation->columns[route.places[i]].in_identity);
    if (route.places != NULL)
        add_enums(&route, plan);
    g_array_append_val(routes, route);
}

static GArray *find_routes(Follower *follower, const Relation *relation, Error *err)
{
    if (!catch_up_catalog(follower, err))
        return NULL;
    g_autoptr(GArray) routes = g_array_new(false, false, sizeof(Route));
    g_array_set_clear_func(routes, route_clear);
    for (guint i = 0; i < follower->tracks->len; i++) {
        Track *track = follower->tracks->pdata[i];
        if (holds(track->known, relation) && !adapt_live(follower, track, relation, err))
            return NULL;
        if (holds(track->known, relation))
            add_route(routes, track, false, relation);
        if (holds(track->copy.plan, relation))
            add_route(routes, track, true, relation);
    }
    return g_steal_pointer(&routes);
}

static const GArray *routes_of(Follower *follower, const Relation *relation, Error *err)
{
    void *serial = GSIZE_TO_POINTER(relation->serial);
    GArray *routes = follower->routes_stale ? NULL : g_hash_table_lookup(follower->routes, serial);
    if (routes != NULL || (routes = find_routes(follower, relation, err)) == NULL)
        return routes;
    if (follower->routes_stale || g_hash_table_size(follower->routes) >= MOST_RELATIONS)
        g_hash_table_remove_all(follower->routes);
    follower->routes_stale = false;
    g_hash_table_insert(follower->routes, serial, routes);
    return routes;
}

/* NULL if the route has closed, or leads to a copy that already has this transaction. */
static Feed *open_feed(const Follower *follower, const Route *route)
{
    const TableCopy *copy = &route->track->copy;
    if (!route->side)
        return route->track->live;
    return copy->phase == PHASE_RUNNING && snapshot_sees(&follower->job.snapshot, follower->xid)
               ? NULL
               : copy->feed;
}

static bool names_its_row(const Follower *follower, const Route *route, const Change *change)
{
    if (change->operation == OPERATION_INSERT)
        return true;
    if (route->keyless)
        return change->old != NULL && change->old_is_whole;
    if (change->old != NULL)
        return route->identifies;
    /* Releases before 2022 send no old row for a key that is TOASTed and unchanged. */
    const TablePlan *plan = route->side ? route->track->copy.plan : route->track->known;
    for (size_t i = 0; i < plan->shape->key_count; i++) {
        int place = route->places[plan->columns[plan->shape->key[i]]];
        if (place < 0 || change->row == NULL || change->row[place].state == CELL_UNCHANGED)
            return false;
    }
    return route->identifies || follower->capture.plugin == PLUGIN_WAL2JSON;
}

static bool close_route(Follower *follower, const Route *route, const char *reason, Error *err)
{
    if (route->side)
        copy_reset(follower, route->track, true);
    else if (route->track->latest == NULL)
        return track_unfollow(follower, route->track, err);
    return route->side || track_lose(follower, route->track, reason, false, err);
}

/* Under a root's name, an old row can be called whole though the partition logged only its key. */
static bool may_overstate(const Follower *follower, const Route *route)
{
    const Publications *publications = follower->poll.publications;
    const TablePlan *plan = route->side ? route->track->copy.plan : route->track->known;
    return publications != NULL && publications->rows.via_root && plan->table->partitioned &&
           !route->keyless;
}

static void note_change(Follower *follower)
{
    if (!follower->changed)
        parcel_hold(follower->parcel, NULL);
    follower->changed = true;
}

static bool has_strange_label(const Follower *follower, const Route *route, const Cell *row)
{
    if (route->enums == NULL || row == NULL || open_feed(follower, route) == NULL ||
        !(route->side || route->track->sound))
        return false;
    for (guint i = 0; i < route->enums->len; i++) {
        const EnumColumn *column = &g_array_index(route->enums, EnumColumn, i);
        if (!labels_explain(column->labels, row[column->place]))
            return true;
    }
    return false;
}

/* A strange label is most often just newer than the last look at the catalog. */
static const GArray *routes_of_change(Follower *follower, const Event *event, Error *err)
{
    const GArray *routes = routes_of(follower, event->relation, err);
    for (guint i = 0; routes != NULL && i < routes->len; i++)
        follower->routes_stale |=
            has_strange_label(follower, &g_array_index(routes, Route, i), event->change.row);
    if (routes == NULL || !follower->routes_stale)
        return routes;
    routes = routes_of(follower, event->relation, err);
    for (guint i = 0; routes != NULL && i < routes->len; i++) {
        const Route *route = &g_array_index(routes, Route, i);
        if (!has_strange_label(follower, route, event->change.row))
            continue;
        if (route->side)
            copy_reset(follower, route->track, true);
        else if (!track_lose(follower, route->track, "an enum label was renamed", true, err))
            return NULL;
    }
    return routes;
}

bool route_change(Follower *follower, const Event *event, Error *err)
{
    const GArray *routes = routes_of_change(follower, event, err);
    if (routes == NULL)
        return false;
    for (guint i = 0; i < routes->len; i++) {
        const Route *route = &g_array_index(routes, Route, i);
        Feed *feed = open_feed(follower, route);
        Change change = event->change;
        if (feed == NULL || (route->operations & change.operation) == 0)
            continue;
        change.old_is_whole = (change.old_is_whole || (route->whole && change.old != NULL)) &&
                              !may_overstate(follower, route);
        change.time = MAX(change.time, route->track->time_floor + 1);
        note_change(follower);
        if (route->places != NULL && names_its_row(follower, route, &change)
                ? !feed_add(feed, route->places, &change, err)
                : !close_route(follower, route, "the log did not say which row changed", err))
            return false;
    }
    return true;
}

static bool empties_all(const SourceTable *table, const Event *event)
{
    guint heaps = 0;
    for (size_t i = 0; i < event->truncated_count; i++) {
        if (event->truncated[i]->id == table->id)
            return true;
        heaps += event->truncated[i]->id != 0 &&
                 source_table_heap(table, event->truncated[i]->id) != NULL;
    }
    return heaps == table->heaps->len || !table->partitioned;
}

static bool truncate_by(Follower *follower, const Route *route, const Event *event, Error *err)
{
    Feed *feed = open_feed(follower, route);
    if (feed == NULL || (route->operations & OPERATION_TRUNCATE) == 0)
        return true;
    note_change(follower);
    if (!route->side && empties_all(route->track->known->table, event))
        return feed_truncate(feed, MAX(event->time, route->track->time_floor + 1), err);
    return close_route(follower, route, "a partition was truncated", err);
}

bool route_truncate(Follower *follower, const Event *event, Error *err)
{
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < event->truncated_count; i++) {
        const GArray *routes = routes_of(follower, event->truncated[i], err);
        if (routes == NULL)
            return false;
        for (guint j = 0; j < routes->len; j++) {
            const Route *route = &g_array_index(routes, Route, j);
            if ((route->side || g_hash_table_add(done, route->track)) &&
                !truncate_by(follower, route, event, err))
                return false;
        }
    }
    return true;
}
