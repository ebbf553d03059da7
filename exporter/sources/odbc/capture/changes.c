/*
 * Reads a capture table. The function that SQL Server offers for this leaves out __$command_id,
 * without which an UPDATE that shifts keys comes out in the wrong order.
 */
#include "exporter/sources/odbc/capture/instance.h"

#include "exporter/sources/odbc/reading.h"

enum { CAPTURED_DELETE = 1, CAPTURED_INSERT, CAPTURED_BEFORE, CAPTURED_AFTER };
/* These follow the table's columns. */
enum { FIELD_COMMIT, FIELD_OPERATION, FIELD_MATCHES, FIELD_TIME, FIELD_PARTS };

/* An update that touches a unique index is captured as a delete and an insert. */
#define COUNT_PARTS "COUNT(*) OVER (PARTITION BY [__$start_lsn], [__$seqval])"

typedef struct {
    const TablePlan *plan;
    const Window *window;
    const ChangeSink *sink;
    Reading *reading;
    Cell *image; /* room for a row */
    Block *old;  /* the key from a before-image that matches `where`, until its after-image */
} Changes;

static char *changes_sql(const Changes *changes, const char *instance)
{
    const Reading *reading = changes->reading;
    const SourceTable *table = changes->plan->table;
    GString *sql = g_string_new("SELECT ");
    reading_append_columns(reading, sql);
    g_string_append_printf(
        sql, ", [__$start_lsn], [__$operation], CASE WHEN (%s\n) THEN 1 ELSE 0 END, %s, %s FROM ",
        table->rule.where != NULL ? table->rule.where : "1 = 1",
        table->rule.keep != KEEP_CURRENT ? "sys.fn_cdc_map_lsn_to_time([__$start_lsn])" : "NULL",
        changes->window->operations == OPERATION_ALL ? "1" : COUNT_PARTS);
    instance_append_table(reading->odbc, sql, instance);
    odbc_append_name(reading->odbc, g_string_append_c(sql, ' '), table->name);
    g_string_append_printf(sql,
                           " WHERE [__$start_lsn] > 0x%s AND [__$start_lsn] <= 0x%s ORDER BY"
                           " [__$start_lsn], [__$command_id], [__$seqval], [__$operation]",
                           changes->window->after.hex, changes->window->to.hex);
    return g_string_free(sql, false);
}

/* Of a row that is going, only the key is staged, so that its other values cannot stop the run. */
static const Cell *stage_image(Changes *changes, const Cell *row, bool key_alone, Error *err)
{
    const Shape *shape = changes->plan->shape;
    for (size_t i = 0; i < shape->column_count; i++)
        changes->image[i] = key_alone && !changes->reading->is_key[i] ? NULL_CELL : row[i];
    if (!reading_stage(changes->reading, changes->image, err))
        return NULL;
    Masker *masker = changes->sink->masker;
    return masker != NULL ? masker_row(masker, changes->reading->cells) : changes->reading->cells;
}

static Block *copy_of(const Cell *cells, size_t count)
{
    Block *copy = block_new(count);
    for (size_t i = 0; i < count; i++)
        block_add(copy, cells[i].state == CELL_VALUE ? cells[i].data : NULL, cells[i].size);
    block_seal(copy);
    return copy;
}

static bool add_change(Changes *changes, const Block *block, size_t row, Error *err)
{
    size_t width = changes->plan->shape->column_count;
    int64_t operation = block_int(block, row, width + FIELD_OPERATION);
    bool is_new = operation == CAPTURED_INSERT || operation == CAPTURED_AFTER;
    g_autoptr(Block) old = g_steal_pointer(&changes->old);
    if (old != NULL && operation != CAPTURED_AFTER)
        return error_set(err, ERROR_FAILED, "an update's before-image has no after-image");
    const Cell *cells = NULL;
    if (block_int(block, row, width + FIELD_MATCHES) != 0 &&
        (cells = stage_image(changes, block_row(block, row), !is_new, err)) == NULL)
        return false;
    if (operation == CAPTURED_BEFORE) {
        changes->old = cells == NULL ? NULL : copy_of(cells, width);
        return true;
    }
    const Window *window = changes->window;
    const char *commit = block_text(block, row, width + FIELD_COMMIT);
    Change change = {
        .old = !is_new       ? cells
               : old != NULL ? block_row(old, 0)
                             : NULL,
        .row = is_new ? cells : NULL,
        /* The last eight bytes tell neighbouring commits apart. */
        .transaction = g_ascii_strtoull(commit + 2 * (LSN_BYTES - sizeof(uint64_t)), NULL, 16),
        .time = capture_log_time(window->log, block_text(block, row, width + FIELD_TIME),
                                 window->time)};
    change.operation = change.row == NULL   ? OPERATION_DELETE
                       : change.old == NULL ? OPERATION_INSERT
                                            : OPERATION_UPDATE;
    bool is_half = operation <= CAPTURED_INSERT && block_int(block, row, width + FIELD_PARTS) > 1;
    bool wanted = (window->operations & (is_half ? OPERATION_UPDATE : change.operation)) != 0;
    return (change.old == NULL && change.row == NULL) || !wanted ||
           changes->sink->take(changes->sink->context, &change, err);
}

static bool add_changes(Changes *changes, const char *instance, Error *err)
{
    static const Fetch fields[] = {{FETCH_BINARY, LSN_BYTES},
                                   {FETCH_BYTES, 16},
                                   {FETCH_BYTES, 16},
                                   {FETCH_BYTES, 32},
                                   {FETCH_BYTES, 16}};
    g_array_append_vals(changes->reading->fetches, fields, G_N_ELEMENTS(fields));
    g_autofree char *sql = changes_sql(changes, instance);
    g_autoptr(Call) call = reading_call(changes->reading, sql, false);
    for (;;) {
        g_autoptr(Block) block = NULL;
        if (!call_next(call, &block, err))
            return false;
        if (block == NULL)
            return true;
        for (size_t row = 0; row < block->rows; row++)
            if (!add_change(changes, block, row, err))
                return false;
    }
}

bool instance_read(OdbcSource *odbc, const TablePlan *plan, const char *instance,
                   const Window *window, const ChangeSink *sink, Error *err)
{
    Selection selection = plan_selection(plan);
    g_autoptr(Reading) reading = reading_new(odbc, &selection);
    g_autofree Cell *image = g_new(Cell, selection.column_count);
    Changes changes = {plan, window, sink, reading, image, NULL};
    bool added = add_changes(&changes, instance, err);
    block_free(changes.old);
    return added ||
           error_context(err, "could not read the changes of table %s", plan->source_label);
}
