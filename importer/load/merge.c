#include "importer/load/merge.h"

#include "importer/load/intake.h"
#include "importer/load/repeats.h"
#include "importer/plan/phrases.h"

#include <inttypes.h>
#include <string.h>

/* Leaves the rows that PostgreSQL takes in place, so that the halves add up to one more try. */
static bool blame_row(const Merge *merge, const char *sql, const char *order, Error *err)
{
    Target *target = merge->target;
    Error fault = {0};
    if (!target_run(target, &fault, "ROLLBACK TO tried"))
        return false;
    g_autoptr(PGresult) range =
        db_query(target->db, "SELECT MIN(" ORIGIN "), MAX(" ORIGIN ") FROM " STAGE, &fault);
    if (range == NULL)
        return false;
    for (int64_t low = db_int(range, 0, 0), high = db_int(range, 0, 1); low <= high;) {
        int64_t middle = low + (high - low) / 2;
        if (target_run(target, &fault,
                       "%s AND " ORIGIN " BETWEEN %" PRId64 " AND %" PRId64 "%s; SAVEPOINT tried",
                       sql, low, middle, order)) {
            low = middle + 1;
        } else if (!error_has_code(&fault, err->code)) {
            return false;
        } else if (low == middle) {
            *err = fault;
            return rows_blame(merge->rows, low, err);
        } else {
            high = middle;
            target_run(target, &fault, "ROLLBACK TO tried");
        }
    }
    return false;
}

/* `sql` ends in a WHERE clause, which `order` follows. A constraint that refuses a row does not say
 * which. */
static bool write_rows(const Merge *merge, const char *sql, const char *order, int64_t *count,
                       Error *err)
{
    Target *target = merge->target;
    if (target->engine == ENGINE_REDSHIFT)
        return target_execute(target, sql, count, err);
    return target_run(target, err, "SAVEPOINT tried") &&
           (target_execute(target, plan_text(merge->plan, "%s%s", sql, order), count, err) ||
            (g_str_has_prefix(err->code, "23") && blame_row(merge, sql, order, err)));
}

/* PostgreSQL compares columns much faster than it prints whole rows. */
static const char *differs(const Merge *merge, const char *table)
{
    Plan *plan = merge->plan;
    const Binding *binding = &merge->binding;
    if (plan->engine == ENGINE_REDSHIFT)
        return plan_text(plan, "NOT (%s)", phrase_same_row(plan, binding, table, STAGE));
    List list = {.separator = " OR "};
    for (size_t i = 0; i < binding->shape->column_count; i++) {
        const TableColumn *column = binding->columns[i];
        TypeKind kind = column->type.kind;
        /* A collation or a type of its own may call two spellings equal. */
        bool spelt = kind == TYPE_CHAR || kind == TYPE_VARCHAR || kind == TYPE_TEXT ||
                     kind == TYPE_OTHER || !type_has_equality(&column->type);
        const char *cast = spelt ? "::text COLLATE \"C\"" : "";
        list_add(&list, "%s%s IS DISTINCT FROM %s%s", phrase_cell(plan, table, column), cast,
                 phrase_cell(plan, STAGE, column), cast);
    }
    return list_end(plan, &list);
}

static bool update_rows(Merge *merge, const char *table, const char *same_key, Error *err)
{
    Plan *plan = merge->plan;
    const char *assignments = phrase_assignments(plan, &merge->binding, STAGE);
    if (assignments == NULL)
        return true;
    const char *sql = plan_text(plan, "UPDATE %s SET %s FROM " STAGE " WHERE %s AND (%s)", table,
                                assignments, same_key, differs(merge, table));
    if (merge->newer != NULL) {
        const char *present = phrase_cell(plan, table, merge->newer);
        sql = plan_text(plan, "%s AND (%s IS NULL OR %s > %s)", sql, present,
                        phrase_cell(plan, STAGE, merge->newer), present);
    }
    return write_rows(merge, sql, "", &merge->updated, err);
}

static bool insert_rows(Merge *merge, const char *condition, Error *err)
{
    Plan *plan = merge->plan;
    const char *sql = plan_text(plan, "%s SELECT %s FROM " STAGE " WHERE %s",
                                phrase_insert(plan, &merge->binding, ""),
                                phrase_columns(plan, &merge->binding, NULL), condition);
    /* The sort finds every new row before the first is written. Otherwise PostgreSQL may scan a
     * table that began small once for each row, while it grows. */
    return write_rows(merge, sql, merge->keyed ? " ORDER BY " ORIGIN : "", &merge->inserted, err);
}

/* Whether the table has a primary key, and all of it is among these columns. */
static bool covers_primary_key(const LoadTable *table, const bool *chosen)
{
    bool has_key = false;
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i]->in_key && !chosen[i])
            return false;
        has_key = has_key || table->columns[i]->in_key;
    }
    return has_key;
}

static bool merge_by_key(Merge *merge, Error *err)
{
    Target *target = merge->target;
    Plan *plan = merge->plan;
    const char *table = merge->binding.table->sql;
    const char *same_key = phrase_same_key(plan, &merge->binding, table, STAGE);
    bool postgres = target->engine == ENGINE_POSTGRES;
    if (postgres &&
        !target_run(target, err, "ANALYZE " STAGE " (%s)", phrase_key(plan, &merge->binding, NULL)))
        return false;
    /* Two loads at once would both insert a new key. Redshift's snapshot must follow the lock. */
    if (!repeats_settle(merge, err) || !target_run(target, err, "BEGIN") ||
        !target_run(target, err, "LOCK %s%s", table,
                    postgres ? " IN SHARE ROW EXCLUSIVE MODE" : ""))
        return false;
    if (!(postgres && covers_primary_key(merge->rows->table, merge->rows->is_key)) &&
        !repeats_refuse_in_table(merge, &merge->binding, "matches several rows of",
                                 "--key must name columns that tell the table's rows apart.", err))
        return false;
    const char *removal =
        plan_text(plan, "DELETE FROM %s WHERE NOT EXISTS (SELECT 1 FROM " STAGE " WHERE %s)", table,
                  same_key);
    const char *is_new = plan_text(plan, "NOT EXISTS (SELECT 1 FROM %s WHERE %s)", table, same_key);
    return (!merge->delete_missing || target_execute(target, removal, &merge->deleted, err)) &&
           update_rows(merge, table, same_key, err) && insert_rows(merge, is_new, err);
}

/* The columns that the files name, as a shape for the planner's phrases. */
static Shape *shape_of(const Rows *rows, const bool *is_key, TableColumn **columns)
{
    const LoadTable *table = rows->table;
    Shape *shape = shape_new(table->table->schema, table->table->name, table->column_count);
    for (size_t i = 0; i < table->column_count; i++) {
        if (!rows->named[i])
            continue;
        if (is_key[i])
            shape->key[shape->key_count++] = shape->column_count;
        columns[shape->column_count] = table->columns[i];
        shape_add_column(shape, table->columns[i]->name, table->columns[i]->type);
    }
    return shape;
}

/* Redshift lets a primary key repeat, and its planner then gives wrong answers. */
static bool check_primary_key(const Merge *merge, Error *err)
{
    const Rows *rows = merge->rows;
    const LoadTable *table = rows->table;
    g_autofree bool *in_key = g_new(bool, table->column_count);
    for (size_t i = 0; i < table->column_count; i++)
        in_key[i] = table->columns[i]->in_key;
    if (table->engine != ENGINE_REDSHIFT || !covers_primary_key(table, rows->named) ||
        memcmp(in_key, rows->is_key, table->column_count * sizeof *in_key) == 0)
        return true;
    Binding binding = merge->binding;
    g_autoptr(Shape) shape = shape_of(rows, in_key, binding.columns);
    binding.shape = shape;
    return repeats_refuse_in_table(merge, &binding, "would be a duplicate primary key in",
                                   "To update the rows that exist, name the key with --key.", err);
}

bool merge_run(Merge *merge, Error *err)
{
    const Rows *rows = merge->rows;
    g_autoptr(Plan) plan = plan_new(merge->target->engine, merge->target->folds_names);
    g_autofree TableColumn **columns = g_new(TableColumn *, rows->table->column_count);
    g_autoptr(Shape) shape = shape_of(rows, rows->is_key, columns);
    merge->plan = plan;
    merge->binding = (Binding){.shape = shape, .table = rows->table->table, .columns = columns};
    bool written =
        merge->keyed ? merge_by_key(merge, err)
                     : target_run(merge->target, err, "BEGIN") && insert_rows(merge, "1 = 1", err);
    return written && check_primary_key(merge, err);
}
