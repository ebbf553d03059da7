#include "exporter/changes/filter.h"

#include "common/base/clock.h"
#include "common/base/stop.h"
#include "common/db/quote.h"
#include "exporter/changes/condition.h"
#include "exporter/changes/row_table.h"
#include "exporter/follow/position.h"

#include <string.h>

/* Every filtered table has a buffer of its own. */
#define BUFFER_BYTES ((size_t)512 << 10)
#define VISIBILITY_RETRY (5 * MILLISECONDS)
#define UNKNOWN SIZE_MAX

typedef struct {
    Change change;               /* of its cells, only whether it has them means anything */
    size_t old_place, row_place; /* among the condition's rows, or UNKNOWN */
} Waiting;

struct Filter {
    Db *db;
    const TablePlan *plan;
    FilterOutput *output;
    void *context;
    Condition *condition;
    size_t width;
    size_t *columns; /* 0, 1, 2, ... */
    bool *in_key, *exported, *read;
    bool key_decides; /* the condition reads nothing but the key */
    GArray *waiting;
    GString *packed; /* the waiting changes' cells */
    Cell *old, *row;
    Snapshot snapshot; /* no look-up sees less than this */
};

Filter *filter_new(Db *db, const TablePlan *plan, FilterOutput *output, void *context)
{
    Filter *filter = g_new(Filter, 1);
    size_t width = plan->table->column_count;
    *filter = (Filter){.db = db,
                       .plan = plan,
                       .output = output,
                       .context = context,
                       .condition = condition_new(db, plan->table),
                       .width = width,
                       .columns = g_new(size_t, width),
                       .in_key = g_new0(bool, width),
                       .exported = g_new0(bool, width),
                       .read = g_new(bool, width),
                       .key_decides = true,
                       .waiting = g_array_new(false, false, sizeof(Waiting)),
                       .packed = g_string_new(NULL),
                       .old = g_new(Cell, width),
                       .row = g_new(Cell, width)};
    for (size_t i = 0; i < plan->shape->column_count; i++) {
        filter->exported[plan->columns[i]] = true;
        filter->in_key[plan->columns[i]] = shape_is_key(plan->shape, i);
    }
    for (size_t i = 0; i < width; i++) {
        filter->columns[i] = i;
        filter->read[i] = condition_reads(filter->condition, i);
        filter->key_decides &= filter->in_key[i] || !filter->read[i];
    }
    return filter;
}

void filter_free(Filter *filter)
{
    if (filter == NULL)
        return;
    condition_free(filter->condition);
    g_array_unref(filter->waiting);
    g_string_free(filter->packed, true);
    snapshot_clear(&filter->snapshot);
    g_free(filter->columns);
    g_free(filter->in_key);
    g_free(filter->exported);
    g_free(filter->read);
    g_free(filter->old);
    g_free(filter->row);
    g_free(filter);
}

bool filter_check(Db *db, const TablePlan *plan, Error *err)
{
    g_autoptr(Condition) condition = condition_new(db, plan->table);
    g_autofree bool *matches = condition_evaluate(condition, err);
    if (matches != NULL || err->kind != ERROR_FAILED)
        return matches != NULL;
    err->kind = ERROR_USAGE;
    error_context(err, "cannot apply the `where` of table %s to its changes", plan->source_label);
    return error_hint(err, "In mode \"cdc\", name only the table's own columns, without its "
                           "schema, and none that is generated.");
}

static void append_key_match(const Filter *filter, GString *sql, GPtrArray *values)
{
    const char *joint = " WHERE ";
    for (size_t i = 0; i < filter->width; i++) {
        if (!filter->in_key[i])
            continue;
        const SourceColumn *column = &filter->plan->table->columns[i];
        g_string_append(sql, joint);
        joint = " AND ";
        sql_append_name(sql, column->column.name);
        if (filter->row[i].state != CELL_VALUE) {
            g_string_append(sql, " IS NULL");
            continue;
        }
        g_ptr_array_add(values, g_strndup(filter->row[i].data, filter->row[i].size));
        g_string_append_printf(sql, " = $%u::%s", values->len, column->declared);
    }
}

static bool lacks(const Filter *filter, const bool *wanted, size_t column)
{
    return wanted[column] && filter->row[column].state == CELL_UNCHANGED;
}

/* A commit is in the log before others can see it, for as long as a synchronous standby takes. */
static bool await_visible(Filter *filter, uint32_t xid, Error *err)
{
    for (bool first = true; !snapshot_sees(&filter->snapshot, xid); first = false) {
        if (!first && !stop_sleep(VISIBILITY_RETRY, err))
            return false;
        g_autoptr(PGresult) now = db_query(filter->db, "SELECT txid_current_snapshot()", err);
        if (now == NULL)
            return false;
        snapshot_parse(&filter->snapshot, db_text(now, 0, 0));
    }
    return true;
}

/*
 * Fills the wanted cells that the log left out from the table itself; they borrow from `found`.
 * If the row has changed or gone since, the change that did so is still to come, and mends it.
 */
static bool look_up(Filter *filter, uint32_t xid, const bool *wanted, PGresult **found, Error *err)
{
    size_t first = 0;
    while (first < filter->width && !lacks(filter, wanted, first))
        first++;
    if (first == filter->width || filter->plan->shape->key_count == 0)
        return true;
    if (!await_visible(filter, xid, err))
        return false;

    const SourceTable *table = filter->plan->table;
    g_autoptr(GString) sql = g_string_new(NULL);
    g_autoptr(GPtrArray) values = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = first; i < filter->width; i++) {
        if (!lacks(filter, wanted, i))
            continue;
        g_string_append(sql, i == first ? "SELECT " : ", ");
        sql_append_name(sql, table->columns[i].column.name);
    }
    g_string_append(sql, table->partitioned ? " FROM " : " FROM ONLY ");
    sql_append_table(sql, table->schema, table->name);
    append_key_match(filter, sql, values);
    g_string_append(sql, " LIMIT 1");

    *found =
        db_query_with(filter->db, sql->str, (const char *const *)values->pdata, values->len, err);
    if (*found == NULL) {
        /* A table or column was renamed or dropped just now; the next session will know. */
        if (error_has_code(err, "42P01") || error_has_code(err, "42703"))
            err->kind = ERROR_TRANSIENT;
        return condition_hide_values(table, err);
    }
    int field = 0;
    for (size_t i = first; i < filter->width && PQntuples(*found) > 0; i++) {
        if (!lacks(filter, wanted, i))
            continue;
        const char *value = db_text(*found, 0, field++);
        filter->row[i] = value == NULL ? NULL_CELL : cell_of(value, strlen(value));
    }
    return true;
}

static bool add_row(Filter *filter, const Change *change, Waiting *waiting, Error *err)
{
    for (size_t i = 0; i < filter->width; i++) {
        bool in_old = change->old != NULL && (change->old_is_whole || filter->in_key[i]) &&
                      change->old[i].state == CELL_VALUE;
        filter->row[i] =
            change->row[i].state == CELL_UNCHANGED && in_old ? change->old[i] : change->row[i];
    }
    g_autoptr(PGresult) found = NULL;
    if (!look_up(filter, change->xid, filter->read, &found, err))
        return false;
    waiting->row_place = condition_add(filter->condition, filter->row);
    if (change->operation == OPERATION_UPDATE && change->old == NULL && filter->key_decides)
        waiting->old_place = waiting->row_place;
    cells_pack(filter->packed, filter->row, filter->columns, filter->width);
    return true;
}

bool filter_add(Filter *filter, const Change *change, Error *err)
{
    Waiting waiting = {.change = *change, .old_place = UNKNOWN, .row_place = UNKNOWN};
    if (change->row != NULL && !add_row(filter, change, &waiting, err))
        return false;
    if (change->old != NULL) {
        if (change->old_is_whole || filter->key_decides)
            waiting.old_place = condition_add(filter->condition, change->old);
        cells_pack(filter->packed, change->old, filter->columns, filter->width);
    }
    g_array_append_val(filter->waiting, waiting);
    return filter->packed->len < BUFFER_BYTES || filter_flush(filter, err);
}

/* The change's cells are in the filter's own `row` and `old`. */
static bool pass_on(Filter *filter, const Waiting *waiting, const bool *matches, Error *err)
{
    Change change = waiting->change;
    bool was_in = waiting->old_place != UNKNOWN && matches[waiting->old_place];
    bool may_have_been_in =
        was_in || (waiting->old_place == UNKNOWN && change.operation != OPERATION_INSERT);
    bool is_in = change.row != NULL && matches[waiting->row_place];
    change.old = change.old != NULL && may_have_been_in ? filter->old : NULL;
    change.old_is_whole &= change.old != NULL;
    change.row = is_in ? filter->row : NULL;

    g_autoptr(PGresult) found = NULL;
    if (!is_in) {
        if (!may_have_been_in)
            return true;
        change.operation = OPERATION_DELETE;
        change.old = change.old != NULL ? change.old : filter->row;
    } else if (!was_in) {
        if (!look_up(filter, change.xid, filter->exported, &found, err))
            return false;
        if (filter->plan->shape->key_count == 0)
            change.operation = OPERATION_INSERT;
    }
    return filter->output(filter->context, &change, err);
}

bool filter_flush(Filter *filter, Error *err)
{
    if (filter->waiting->len == 0)
        return true;
    g_autofree bool *matches = condition_evaluate(filter->condition, err);
    g_autoptr(GString) packed = filter->packed;
    g_autoptr(GArray) changes = filter->waiting;
    filter->packed = g_string_new(NULL);
    filter->waiting = g_array_new(false, false, sizeof(Waiting));

    const char *at = packed->str;
    bool passed = matches != NULL;
    for (guint i = 0; passed && i < changes->len; i++) {
        const Waiting *waiting = &g_array_index(changes, Waiting, i);
        if (waiting->change.row != NULL)
            at = cells_unpack(at, filter->row, filter->columns, filter->width);
        if (waiting->change.old != NULL)
            at = cells_unpack(at, filter->old, filter->columns, filter->width);
        passed = pass_on(filter, waiting, matches, err);
    }
    return passed;
}
