#include "exporter/sources/odbc/pages.h"

#include "exporter/sources/odbc/courtesy.h"

#define PAGE_BYTES ((size_t)16 << 20)
#define MOST_ROWS ((size_t)8192)
#define CELL_OVERHEAD 16
#define MOST_GROWTH_IN_UTF8 3
/* Their text finds the row again, and they compare as they sort. */
#define KEY_TYPES                                                                                  \
    "|tinyint|smallint|mediumint|int|bigint|decimal|char|varchar|binary|varbinary|date|datetime|"  \
    "timestamp|uuid|"

/*
 * After the selection's columns, a page's rows have the rest of the key and then the length of
 * their longest unbounded value. The server leaves out values that are too long for a page of that
 * many rows, and the next page starts at the first such row, with fewer rows.
 */
typedef struct {
    Reading *reading;
    GPtrArray *key;   /* SourceColumn */
    size_t *places;   /* of each of those in a page's row */
    GString *longest; /* the SQL for that length */
    size_t long_count;
    size_t most_rows;
    size_t rows;    /* in the page that was last asked for */
    GString *after; /* the condition for the rows that are still to come */
} Pager;

bool pages_possible(const SourceTable *table)
{
    for (char **name = table->key; name != NULL && *name != NULL; name++)
        if (!declared_as(source_table_column(table, *name), KEY_TYPES))
            return false;
    return table->key != NULL;
}

static bool is_unbounded(const Pager *pager, size_t index)
{
    return g_array_index(pager->reading->fetches, Fetch, index).width == 0;
}

static size_t allowance(const Pager *pager)
{
    return pager->rows == 1 ? SIZE_MAX : PAGE_BYTES / pager->rows / MAX(pager->long_count, 1);
}

static Call *ask_for_page(const Pager *pager)
{
    const Reading *reading = pager->reading;
    g_autoptr(GString) sql = g_string_new("SELECT ");
    g_autoptr(GString) value = g_string_new(NULL);
    g_autofree Fetch *fetches =
        g_memdup2(reading->fetches->data, reading->fetches->len * sizeof(Fetch));
    for (size_t i = 0; i < reading->selection.column_count; i++) {
        reading_append_column(reading, g_string_truncate(value, 0), reading_column(reading, i));
        /* The allowance bounds the value, so that it too comes in blocks. */
        if (is_unbounded(pager, i) && pager->rows > 1)
            fetches[i].width = allowance(pager) * MOST_GROWTH_IN_UTF8;
        if (is_unbounded(pager, i))
            g_string_append_printf(sql, "IF(LENGTH(%s) > %zu, NULL, %s), ", value->str,
                                   allowance(pager), value->str);
        else
            g_string_append_printf(sql, "%s, ", value->str);
    }
    g_autoptr(GString) order = g_string_new(NULL);
    for (guint i = 0; i < pager->key->len; i++) {
        const SourceColumn *column = pager->key->pdata[i];
        if (pager->places[i] >= reading->selection.column_count) {
            reading_append_column(reading, sql, column);
            g_string_append(sql, ", ");
        }
        g_string_append(order, i > 0 ? ", " : "");
        odbc_append_name(reading->odbc, order, reading->selection.table->name);
        odbc_append_name(reading->odbc, g_string_append_c(order, '.'), column->column.name);
    }
    g_string_append(sql, pager->longest->str);
    reading_append_from(reading, sql);
    g_string_append_printf(sql, "%s ORDER BY %s LIMIT %zu", pager->after->str, order->str,
                           pager->rows);
    return link_call(reading->odbc->link, &(Question){.sql = sql->str,
                                                      .fetches = fetches,
                                                      .fetch_count = reading->fetches->len,
                                                      .whole = true});
}

static void append_comparison(const Pager *pager, guint part, const char *operator,
                              const Cell * row)
{
    Cell value = row[pager->places[part]];
    const OdbcSource *odbc = pager->reading->odbc;
    const SourceColumn *column = pager->key->pdata[part];
    odbc_append_name(odbc, pager->after, column->column.name);
    g_string_append(pager->after, operator);
    if (type_is_text(&column->column.type))
        mariadb_append_text(pager->after, value);
    else
        odbc_append_standard_value(pager->after, column, value.data);
}

/* The optimizer finds no range in a comparison of whole rows, so it is spelled out. */
static void go_on_after(Pager *pager, const Cell *row)
{
    g_string_assign(pager->after, " AND (");
    for (guint last = 0; last < pager->key->len; last++) {
        g_string_append(pager->after, last > 0 ? " OR " : "");
        for (guint part = 0; part < last; part++) {
            append_comparison(pager, part, " = ", row);
            g_string_append(pager->after, " AND ");
        }
        append_comparison(pager, last, " > ", row);
    }
    g_string_append_c(pager->after, ')');
}

/* Returns how many of the page's rows are whole, and plans the next page; 0 rows is none. */
static size_t turn_page(Pager *pager, const Block *page)
{
    size_t whole = 0;
    size_t longest = 1;
    for (; whole < page->rows; whole++) {
        longest = MAX(longest, (size_t)block_int(page, whole, page->columns - 1));
        if (longest > allowance(pager))
            break;
    }
    if (whole > 0)
        go_on_after(pager, block_row(page, whole - 1));
    bool ended = whole == page->rows && whole < pager->rows;
    size_t fitting = PAGE_BYTES / MAX(pager->long_count, 1) / longest / 2;
    pager->rows = ended ? 0 : CLAMP(MIN(fitting, 2 * pager->rows), 1, pager->most_rows);
    return whole;
}

static bool read_pages(Pager *pager, Sink *sink, Error *err)
{
    Reading *reading = pager->reading;
    g_autoptr(Call) call = ask_for_page(pager);
    while (call != NULL) {
        g_autoptr(Block) page = NULL;
        if (!courtesy_check(reading, err) || !call_next(call, &page, err))
            return false;
        call_free(call);
        size_t whole = turn_page(pager, page);
        call = pager->rows > 0 ? ask_for_page(pager) : NULL;
        for (size_t row = 0; row < whole; row++)
            if (!reading_stage(reading, block_row(page, row), err) ||
                !sink->row(sink, reading->cells, err))
                return false;
    }
    return true;
}

static size_t place_of(Reading *reading, const SourceColumn *column)
{
    for (size_t i = 0; i < reading->selection.column_count; i++)
        if (reading_column(reading, i) == column)
            return i;
    Fetch fetch = odbc_fetch_of(reading->odbc->dialect, column);
    return g_array_append_val(reading->fetches, fetch)->len - 1;
}

bool pages_read(Reading *reading, Sink *sink, Error *err)
{
    const SourceTable *table = reading->selection.table;
    g_autoptr(GPtrArray) key = g_ptr_array_new();
    g_autoptr(GString) longest = g_string_new("GREATEST(0, 0");
    g_autoptr(GString) after = g_string_new(NULL);
    g_autofree size_t *places = g_new(size_t, g_strv_length(table->key));
    Pager pager = {
        .reading = reading, .key = key, .places = places, .longest = longest, .after = after};
    size_t bounded_bytes = 1;
    for (size_t i = 0; i < reading->selection.column_count; i++) {
        bounded_bytes += g_array_index(reading->fetches, Fetch, i).width + CELL_OVERHEAD;
        if (!is_unbounded(&pager, i))
            continue;
        pager.long_count++;
        g_string_append(longest, ", IFNULL(LENGTH(");
        reading_append_column(reading, longest, reading_column(reading, i));
        g_string_append(longest, "), 0)");
    }
    g_string_append_c(longest, ')');
    for (char **name = table->key; *name != NULL; name++) {
        const SourceColumn *column = source_table_column(table, *name);
        places[key->len] = place_of(reading, column);
        g_ptr_array_add(key, (void *)column);
    }
    g_array_append_vals(reading->fetches, &(Fetch){FETCH_BYTES, sizeof "18446744073709551615"}, 1);
    pager.rows = pager.most_rows = CLAMP(PAGE_BYTES / bounded_bytes, 1, MOST_ROWS);
    return read_pages(&pager, sink, err);
}
