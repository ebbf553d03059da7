#include "exporter/sources/odbc/reading.h"

#include "exporter/sources/odbc/courtesy.h"
#include "exporter/sources/odbc/value.h"
#include "exporter/tables/plan.h"

#define SHORT_TEXT 64
#define MOST_BYTES_IN_A_LETTER 4

Fetch odbc_fetch_of(const Dialect *dialect, const SourceColumn *column)
{
    const Type *type = &column->column.type;
    size_t size = type->size == TYPE_NO_SIZE ? 0 : (size_t)type->size;
    if (dialect->unpack != NULL)
        return (Fetch){FETCH_BYTES, 0};
    if (type_is_text(type) || type->kind == TYPE_JSON)
        return (Fetch){dialect->speaks_utf8 ? FETCH_BYTES : FETCH_UTF16,
                       size * MOST_BYTES_IN_A_LETTER};
    if (type->kind == TYPE_BINARY)
        return (Fetch){FETCH_BINARY, size};
    if (type->kind == TYPE_REAL || type->kind == TYPE_DOUBLE)
        return (Fetch){FETCH_DOUBLE, sizeof(double)};
    return (Fetch){FETCH_BYTES, type->kind == TYPE_NUMERIC && size == 0 ? 0 : size + SHORT_TEXT};
}

static void room_free(void *room)
{
    g_string_free(room, true);
}

Reading *reading_new(OdbcSource *odbc, const Selection *selection)
{
    Reading *reading = g_new(Reading, 1);
    *reading = (Reading){.odbc = odbc,
                         .selection = *selection,
                         .fetches = g_array_new(false, false, sizeof(Fetch)),
                         .rooms = g_ptr_array_new_with_free_func(room_free),
                         .is_key = g_new(bool, selection->column_count),
                         .cells = g_new(Cell, selection->column_count)};
    for (size_t i = 0; i < selection->column_count; i++) {
        const SourceColumn *column = reading_column(reading, i);
        Fetch fetch = odbc_fetch_of(odbc->dialect, column);
        g_array_append_val(reading->fetches, fetch);
        g_ptr_array_add(reading->rooms, g_string_new(NULL));
        g_ptr_array_add(reading->rooms, g_string_new(NULL));
        reading->is_key[i] =
            !selection->highest && odbc_is_key(selection->table, column->column.name);
    }
    return reading;
}

void reading_free(Reading *reading)
{
    if (reading == NULL)
        return;
    g_array_unref(reading->fetches);
    g_ptr_array_unref(reading->rooms);
    g_free(reading->is_key);
    g_free(reading->cells);
    g_free(reading);
}

static const char *comparer_of_highest(const Reading *reading)
{
    const Dialect *dialect = reading->odbc->dialect;
    return reading->selection.highest && dialect->comparer != NULL
               ? dialect->comparer(reading_column(reading, 0))
               : NULL;
}

void reading_append_column(const Reading *reading, GString *sql, const SourceColumn *column)
{
    bool highest = reading->selection.highest && comparer_of_highest(reading) == NULL;
    g_autoptr(GString) operand = g_string_new(highest ? "MAX(" : "");
    odbc_append_name(reading->odbc, operand, column->column.name);
    g_string_append(operand, highest ? ")" : "");
    if (reading->odbc->dialect->append_reading != NULL)
        reading->odbc->dialect->append_reading(sql, column, operand->str);
    else
        g_string_append(sql, operand->str);
}

void reading_append_columns(const Reading *reading, GString *sql)
{
    for (size_t i = 0; i < reading->selection.column_count; i++) {
        g_string_append(sql, i > 0 ? ", " : "");
        reading_append_column(reading, sql, reading_column(reading, i));
    }
}

void reading_append_from(const Reading *reading, GString *sql)
{
    const Selection *selection = &reading->selection;
    const SourceTable *table = selection->table;
    g_string_append(sql, " FROM ");
    if (table->rule.query != NULL) {
        g_autofree char *query = source_table_query(table);
        g_string_append_printf(sql, "(%s) ", query);
        odbc_append_name(reading->odbc, sql, table->name);
    } else {
        odbc_append_table(reading->odbc, sql, table);
    }
    /* The user's text may end in a comment. */
    const char *where = table->rule.where != NULL ? table->rule.where : "1 = 1";
    if (selection->outside)
        g_string_append_printf(sql, " WHERE CASE WHEN (%s\n) THEN 1 ELSE 0 END = 0", where);
    else
        g_string_append_printf(sql, " WHERE (%s\n)", where);
    if (selection->condition != NULL)
        g_string_append_printf(sql, " AND (%s)", selection->condition);
}

Call *reading_call(const Reading *reading, const char *sql, bool whole)
{
    return link_call(reading->odbc->link,
                     &(Question){.sql = sql,
                                 .fetches = &g_array_index(reading->fetches, Fetch, 0),
                                 .fetch_count = reading->fetches->len,
                                 .whole = whole});
}

/* Returns NULL, or what is wrong, completing "column x holds ...". */
static const char *stage_cell(Reading *reading, const Cell *row, size_t index)
{
    const Dialect *dialect = reading->odbc->dialect;
    const Type *type = &reading_column(reading, index)->column.type;
    Cell *cell = &reading->cells[index];
    *cell = row[index];
    if (cell->state != CELL_VALUE)
        return reading->is_key[index] ? "NULL" : NULL;
    const char *found = dialect->unpack == NULL
                            ? NULL
                            : dialect->unpack(type, cell, reading->rooms->pdata[2 * index + 1]);
    unsigned leeway = dialect->leeway;
    if (reading->selection.highest)
        leeway = (leeway & TIME_SHORT_YEARS) | TIME_ALL_DECIMALS;
    if (found != NULL || odbc_stage(type, leeway, cell, reading->rooms->pdata[2 * index]))
        return found;
    return type_is_text(type) ? "text that is not valid Unicode" : "a value";
}

/* The value itself stays out of the log. */
static bool refuse_value(Reading *reading, const Cell *row, size_t index, const char *found,
                         Error *err)
{
    const SourceColumn *column = reading_column(reading, index);
    const char *name = column->column.name;
    if (row[index].state != CELL_VALUE) {
        error_set(err, ERROR_DECISION, "key column \"%s\" holds NULL", name);
        return error_hint(err, "Give those rows a key, or leave them out with where.");
    }
    g_autofree char *type = type_text(&column->column.type);
    error_set(err, ERROR_DECISION, "column \"%s\" holds %s, which its type %s cannot keep exactly",
              name, found, type);
    g_autoptr(GString) key = g_string_new(NULL);
    for (size_t i = 0; i < reading->selection.column_count; i++) {
        const char *part = reading_column(reading, i)->column.name;
        if (reading->is_key[i] && stage_cell(reading, row, i) == NULL &&
            rule_exposure(&reading->selection.table->rule, part) == EXPOSURE_PLAIN)
            g_string_append_printf(key, "%s%s = %.*s", key->len > 0 ? ", " : "", part,
                                   (int)MIN(reading->cells[i].size, 200), reading->cells[i].data);
    }
    if (key->len > 0)
        error_detail(err, "The row has %s.", key->str);
    if (type_is_text(&column->column.type))
        return error_hint(err, "Correct the value, convert it in a query, or leave the column out "
                               "with exclude_columns.");
    return error_hint(err,
                      "Correct the value, or choose another type in this table's entry, as in "
                      "types = { %s = \"text\"; }.",
                      name);
}

bool reading_stage(Reading *reading, const Cell *row, Error *err)
{
    for (size_t i = 0; i < reading->selection.column_count; i++) {
        const char *found = stage_cell(reading, row, i);
        if (found != NULL)
            return refuse_value(reading, row, i, found, err);
    }
    return true;
}

bool reading_pass(Reading *reading, const char *sql, Sink *sink, Error *err)
{
    g_autoptr(Call) call = reading_call(reading, sql, false);
    for (;;) {
        g_autoptr(Block) block = NULL;
        if (!courtesy_check(reading, err) || !call_next(call, &block, err))
            return false;
        if (block == NULL)
            return true;
        for (size_t row = 0; row < block->rows; row++)
            if (!reading_stage(reading, block_row(block, row), err) ||
                !sink->row(sink, reading->cells, err))
                return false;
    }
}

bool reading_run(Reading *reading, Sink *sink, Error *err)
{
    g_autoptr(GString) sql = g_string_new("SELECT ");
    reading_append_columns(reading, sql);
    /* Beside a MAX, SQLite takes a bare column from the row that has that maximum. */
    if (comparer_of_highest(reading) != NULL) {
        g_string_append(sql, ", MAX(");
        reading->odbc->source.ops->append_name(&reading->odbc->source, sql,
                                               reading_column(reading, 0));
        g_string_append_c(sql, ')');
        g_array_append_vals(reading->fetches, &(Fetch){FETCH_BYTES, 0}, 1);
    }
    reading_append_from(reading, sql);
    return reading_pass(reading, sql->str, sink, err);
}
