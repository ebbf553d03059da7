#include "exporter/changes/condition.h"

#include "common/db/quote.h"

#include <string.h>

struct Condition {
    Db *db;
    const SourceTable *table;
    GString **arrays; /* for each column that is read, its values so far, as an array's text */
    size_t row_count;
    char *query;
};

/* Errs towards yes: a name can be spelt in any case, and with doubled quotes or escapes. */
static bool mentions(const char *where, const char *name)
{
    return strcasestr(where, name) != NULL || strchr(name, '"') != NULL ||
           strcasestr(where, "U&\"") != NULL;
}

Condition *condition_new(Db *db, const SourceTable *table)
{
    Condition *condition = g_new0(Condition, 1);
    condition->db = db;
    condition->table = table;
    condition->arrays = g_new0(GString *, table->column_count);
    bool whole_row = mentions(table->rule.where, table->name);
    for (size_t i = 0; i < table->column_count; i++)
        if (!table->columns[i].generated &&
            (whole_row || mentions(table->rule.where, table->columns[i].column.name)))
            condition->arrays[i] = g_string_new("{");
    return condition;
}

void condition_free(Condition *condition)
{
    if (condition == NULL)
        return;
    for (size_t i = 0; i < condition->table->column_count; i++)
        if (condition->arrays[i] != NULL)
            g_string_free(condition->arrays[i], true);
    g_free(condition->arrays);
    g_free(condition->query);
    g_free(condition);
}

bool condition_reads(const Condition *condition, size_t column)
{
    return condition->arrays[column] != NULL;
}

static void append_element(GString *array, Cell cell)
{
    if (array->len > 1)
        g_string_append_c(array, ',');
    if (cell.state != CELL_VALUE) {
        g_string_append(array, "NULL");
        return;
    }
    g_string_append_c(array, '"');
    for (size_t i = 0; i < cell.size; i++) {
        if (cell.data[i] == '"' || cell.data[i] == '\\')
            g_string_append_c(array, '\\');
        g_string_append_c(array, cell.data[i]);
    }
    g_string_append_c(array, '"');
}

size_t condition_add(Condition *condition, const Cell *cells)
{
    for (size_t i = 0; i < condition->table->column_count; i++)
        if (condition->arrays[i] != NULL)
            append_element(condition->arrays[i], cells[i]);
    return condition->row_count++;
}

/* A cast gives the type's collation, but the condition must compare in the column's. */
static PGresult *read_collations(const Condition *condition, Error *err)
{
    g_autofree char *sql = g_strdup_printf(
        "SELECT a.attnum, pg_catalog.format(' COLLATE %%I.%%I', n.nspname, c.collname)"
        " FROM pg_catalog.pg_attribute a JOIN pg_catalog.pg_collation c ON c.oid = a.attcollation"
        " JOIN pg_catalog.pg_namespace n ON n.oid = c.collnamespace"
        " JOIN pg_catalog.pg_type t ON t.oid = a.atttypid"
        " WHERE a.attrelid = %u AND a.attcollation <> t.typcollation",
        condition->table->id);
    return db_query(condition->db, sql, err);
}

static const char *collation_of(const PGresult *collations, const SourceColumn *column)
{
    for (int row = 0; row < PQntuples(collations); row++)
        if (db_int(collations, row, 0) == column->number)
            return db_text(collations, row, 1);
    return "";
}

/* Parameter 1 is the number of rows, and each further one holds a column. */
static char *build_query(const Condition *condition, Error *err)
{
    g_autoptr(PGresult) collations = read_collations(condition, err);
    if (collations == NULL)
        return NULL;
    const SourceTable *table = condition->table;
    g_autoptr(GString) given = g_string_new(NULL);
    g_autoptr(GString) typed = g_string_new(NULL);
    for (size_t i = 0, parameter = 2; i < table->column_count; i++) {
        const SourceColumn *column = &table->columns[i];
        if (!condition_reads(condition, i))
            continue;
        g_string_append_printf(given, ", pg_catalog.unnest($%zu::text[]) AS \"given %zu\"",
                               parameter++, i);
        g_string_append_printf(typed, "%s\"given %zu\"::%s%s AS ", typed->len > 0 ? ", " : "", i,
                               column->declared, collation_of(collations, column));
        sql_append_name(typed, column->column.name);
    }
    g_autofree char *alias = sql_name(table->name);
    return g_strdup_printf(
        "SELECT \"given row\" FROM (SELECT pg_catalog.generate_series(0, $1::int - 1)"
        " AS \"given row\"%s) AS \"given rows\", LATERAL (SELECT %s) AS %s WHERE (\n%s\n)",
        given->str, typed->str, alias, table->rule.where);
}

bool condition_hide_values(const SourceTable *table, Error *err)
{
    g_autofree char *label = table_label(table->schema, table->name);
    g_autofree char *state = g_strdup(err->code);
    if (err->kind != ERROR_FAILED)
        return false;
    /* Class 42 is raised before any value is looked at. */
    if (g_str_has_prefix(state, "42"))
        return error_context(err, "cannot apply the `where` of table %s", label);
    error_set(err, ERROR_FAILED, "cannot apply the `where` of table %s to a changed row", label);
    error_detail(err, "The source reports SQLSTATE %s; its message is in the source's own log.",
                 state);
    return error_hint(err, "Write a condition that no row can make fail.");
}

bool *condition_evaluate(Condition *condition, Error *err)
{
    if (condition->query == NULL && (condition->query = build_query(condition, err)) == NULL)
        return NULL;
    const SourceTable *table = condition->table;
    g_autofree char *row_count = g_strdup_printf("%zu", condition->row_count);
    g_autofree const char **values = g_new(const char *, 1 + table->column_count);
    size_t count = 0;
    values[count++] = row_count;
    for (size_t i = 0; i < table->column_count; i++)
        if (condition->arrays[i] != NULL)
            values[count++] = g_string_append(condition->arrays[i], "}")->str;

    g_autoptr(PGresult) result = db_query_with(condition->db, condition->query, values, count, err);
    bool *matches = result == NULL ? NULL : g_new0(bool, condition->row_count + 1);
    if (result == NULL && condition->row_count > 0)
        condition_hide_values(table, err);
    for (int row = 0; result != NULL && row < PQntuples(result); row++)
        matches[MIN((size_t)db_int(result, row, 0), condition->row_count)] = true;

    for (size_t i = 0; i < table->column_count; i++) {
        if (condition->arrays[i] == NULL)
            continue;
        g_string_free(condition->arrays[i], true);
        condition->arrays[i] = g_string_new("{");
    }
    condition->row_count = 0;
    return matches;
}
