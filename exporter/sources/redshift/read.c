/* Reads rows through the connection, one at a time. */
#include "exporter/sources/redshift/redshift.h"

#include "common/base/clock.h"
#include "common/db/quote.h"
#include "exporter/sources/redshift/values.h"

typedef struct {
    Sink sink;
    Sink *next;
    const Selection *selection;
    Cell *cells;
    char (*room)[FLOAT_TEXT_SIZE];
} Converter;

void redshift_append_relation(GString *sql, const SourceTable *table)
{
    if (table->rule.query == NULL) {
        sql_append_table(sql, table->schema, table->name);
        return;
    }
    g_autofree char *query = source_table_query(table);
    g_string_append_printf(sql, "(%s) AS ", query);
    sql_append_name(sql, table->name);
}

void redshift_append_from(GString *sql, const Selection *selection)
{
    const char *where = selection->table->rule.where;
    g_string_append(sql, " FROM ");
    redshift_append_relation(sql, selection->table);
    g_string_append(sql, " WHERE 1 = 1");
    if (where != NULL && selection->outside)
        g_string_append_printf(sql, " AND CASE WHEN (%s\n) THEN 0 ELSE 1 END = 1", where);
    else if (where != NULL)
        g_string_append_printf(sql, " AND (%s\n)", where);
    if (selection->condition != NULL)
        g_string_append_printf(sql, " AND (%s)", selection->condition);
}

static bool pass_row(const PGresult *row, GArray *cells, Sink *sink, Error *err)
{
    g_array_set_size(cells, (guint)PQnfields(row));
    for (int i = 0; i < PQnfields(row); i++)
        g_array_index(cells, Cell, i) =
            PQgetisnull(row, 0, i) ? NULL_CELL
                                   : cell_of(PQgetvalue(row, 0, i), (size_t)PQgetlength(row, 0, i));
    return sink->row(sink, (const Cell *)(void *)cells->data, err);
}

bool redshift_stream(Db *db, const char *sql, Sink *sink, Error *err)
{
    if (!db_send(db, sql, err))
        return false;
    PQsetSingleRowMode(db->conn);
    g_autoptr(GArray) cells = g_array_new(false, false, sizeof(Cell));
    for (bool sound = true;;) {
        Error lost;
        while (PQisBusy(db->conn))
            if (!db_wait(db, HOURS, sound ? err : &lost))
                return false;
        g_autoptr(PGresult) result = PQgetResult(db->conn);
        if (result == NULL)
            return sound;
        ExecStatusType status = PQresultStatus(result);
        if (!sound || status == PGRES_TUPLES_OK)
            continue;
        if (status != PGRES_SINGLE_TUPLE)
            sound = db_fail(db, result, err);
        else if (!(sound = pass_row(result, cells, sink, err)))
            db_cancel(db);
    }
}

static bool convert(Sink *sink, const Cell *cells, Error *err)
{
    Converter *converter = (Converter *)sink;
    const Selection *selection = converter->selection;
    for (size_t i = 0; i < selection->column_count; i++)
        converter->cells[i] =
            values_stage(&selected_column(selection, i)->column.type, cells[i], converter->room[i]);
    return converter->next->row(converter->next, converter->cells, err);
}

bool redshift_read(Source *source, const Selection *selection, Sink *sink, Error *err)
{
    g_autoptr(GString) sql = g_string_new("SELECT ");
    for (size_t i = 0; i < selection->column_count; i++) {
        const Column *column = &selected_column(selection, i)->column;
        g_autofree char *name = sql_name(column->name);
        g_autofree char *value = g_strdup_printf(selection->highest ? "MAX(%s)" : "%s", name);
        g_string_append(sql, i > 0 ? ", " : "");
        values_append_exact(sql, &column->type, value);
    }
    redshift_append_from(sql, selection);
    g_autofree Cell *cells = g_new(Cell, selection->column_count);
    g_autofree void *room = g_malloc_n(selection->column_count, FLOAT_TEXT_SIZE);
    Converter converter = {{.row = convert}, sink, selection, cells, room};
    return redshift_stream(redshift_db(source), sql->str, &converter.sink, err);
}
