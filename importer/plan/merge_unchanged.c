/* Rows of which the source did not resend the large values, which the target must supply. */
#include "importer/plan/merging.h"

#define K "_redferry_k"

/* Assigns each column the target's value if it is unchanged, and otherwise the staged one. */
static const char *resolved_cells(const Merge *m, bool of_table)
{
    Plan *plan = m->plan;
    List cells = {.separator = ", "};
    for (size_t i = 0; i < m->step->shape->column_count; i++) {
        const TableColumn *column = m->binding->columns[i];
        if (!of_table || (!column->computed && !column->numbered))
            list_add(&cells,
                     "%s = CASE WHEN SUBSTRING(%s." UNCHANGED ", %zu, 1) = '1' THEN %s ELSE %s END",
                     phrase_cell(plan, NULL, column), m->s, i + 1, phrase_cell(plan, m->t, column),
                     phrase_cell(plan, m->s, column));
    }
    if (of_table && m->binding->keep == KEEP_DELETED)
        list_add(&cells, DELETED_AT " = NULL");
    return list_end(plan, &cells);
}

/* The row of `keyed` has the key under which the target holds the staged row's unchanged cells. */
static const char *is_origin(const Merge *m, const char *keyed, const char *staged)
{
    Plan *plan = m->plan;
    const Shape *shape = m->step->shape;
    List origin = {.separator = " AND "};
    for (size_t i = 0; i < shape->key_count; i++) {
        const TableColumn *column = m->binding->columns[shape->key[i]];
        list_add(&origin, "%s",
                 phrase_equal(plan, column, phrase_cell(plan, keyed, column),
                              plan_text(plan, "%s." ORIGIN, staged, i + 1)));
    }
    return list_end(plan, &origin);
}

static const char *keeps_its_key(const Merge *m, const char *staged)
{
    return plan_text(m->plan, "(%s." OPERATION " = '%c' AND %s) IS TRUE", staged, ROW_UPSERT,
                     is_origin(m, staged, staged));
}

void merge_resolve_unchanged(const Merge *m)
{
    Plan *plan = m->plan;
    const char *found = plan_text(plan, "%s%s", is_origin(m, m->t, m->s), merge_and_latest(m));
    /* Without inserts the table rightly lacks some rows, and their updates are of no use. */
    bool complete = (m->step->shape->operations & OPERATION_INSERT) != 0;
    if (!complete)
        plan_add(plan,
                 "DELETE FROM %s WHERE " UNCHANGED
                 " IS NOT NULL AND NOT EXISTS (SELECT 1 FROM %s WHERE %s)",
                 m->s, m->table, found);
    /* In a row that is updated in place, PostgreSQL neither reads nor writes such a value. */
    const char *cells = m->binding->keep != KEEP_HISTORY && merge_conflicts_on_key(m->binding)
                            ? resolved_cells(m, true)
                            : NULL;
    Resolving last = complete ? RESOLVES_THE_REST : RESOLVES_NONE;
    plan_add(plan, "UPDATE %s SET %s FROM %s WHERE %s." UNCHANGED " IS NOT NULL AND %s%s", m->s,
             resolved_cells(m, false), m->table, m->s, found,
             cells == NULL ? "" : plan_text(plan, " AND NOT %s", keeps_its_key(m, m->s)))
        ->resolves = cells == NULL ? last : RESOLVES_SOME;
    if (cells == NULL)
        return;
    plan_add(plan, "UPDATE %s SET %s FROM %s WHERE %s AND %s", m->table, cells, m->s, m->same_key,
             keeps_its_key(m, m->s))
        ->resolves = last;
    /* With them goes any deletion of the same key in another spelling, as 1.0 is of 1.00. */
    plan_add(plan, "DELETE FROM %s USING %s " K " WHERE %s AND %s", m->s, m->s,
             phrase_same_key(plan, m->binding, m->s, K), keeps_its_key(m, K));
}
