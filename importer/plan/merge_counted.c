/* A `merge` into a table with no key. */
#include "importer/plan/merging.h"

#define SIEVED_COLUMNS 3

/* Spares PostgreSQL the fingerprints of most rows, by a first look at a few cheap columns. */
static const char *sieve(const Merge *m)
{
    List tests = {.separator = " AND "};
    size_t count = m->plan->engine == ENGINE_POSTGRES ? m->step->shape->column_count : 0;
    for (size_t i = 0, used = 0; i < count && used < SIEVED_COLUMNS; i++) {
        const TableColumn *column = m->binding->columns[i];
        TypeKind kind = column->type.kind;
        if (column->computed || (kind != TYPE_INTEGER && kind != TYPE_BIGINT && kind != TYPE_UUID &&
                                 kind != TYPE_TIMESTAMP && kind != TYPE_TIMESTAMPTZ))
            continue;
        const char *cell = phrase_cell(m->plan, m->t, column);
        list_add(&tests, "(%s IS NULL OR %s IN (SELECT %s FROM %s WHERE " COUNT " < 0))", cell,
                 cell, phrase_cell(m->plan, m->s, column), m->s);
        used++;
    }
    const char *condition = list_end(m->plan, &tests);
    return condition == NULL ? "" : plan_text(m->plan, " WHERE %s", condition);
}

/* The table's rows that equal one to be removed, numbered from 1 among their equals. */
static const char *numbered_matches(const Merge *m, const char *fields, const char *removals)
{
    return plan_text(m->plan,
                     "(SELECT %s, " W "." COUNT ", ROW_NUMBER() OVER (PARTITION BY " W
                     "._redferry_print) AS _redferry_place FROM %s JOIN %s ON %s = " W
                     "._redferry_print%s) _redferry_m",
                     fields, m->table, removals, phrase_fingerprint(m->plan, m->binding, m->t),
                     sieve(m));
}

static const char *all_columns(Plan *plan, const Table *table, const char *of)
{
    List list = {.separator = ", "};
    for (guint i = 0; i < table->columns->len; i++)
        list_add(&list, "%s", phrase_cell(plan, of, table->columns->pdata[i]));
    return list_end(plan, &list);
}

/* Redshift cannot tell equal rows apart, so all of them go and the survivors come back. */
static void remove_on_redshift(const Merge *m, const char *removals)
{
    Plan *plan = m->plan;
    const Binding *binding = m->binding;
    const char *removal =
        plan_text(plan, "DELETE FROM %s USING %s WHERE %s = " W "._redferry_print", m->table,
                  removals, phrase_fingerprint(plan, binding, m->t));
    if (!binding->has_extras) {
        const char *names = phrase_columns(plan, binding, NULL);
        const char *own = phrase_columns(plan, binding, m->t);
        /* A large value cannot pass through a window, so it is taken from its equal in the stage.
         */
        const char *survivors =
            plan->large_values
                ? plan_text(plan, "%s JOIN %s ON %s." SERIAL " = _redferry_m." SERIAL,
                            numbered_matches(m, W "." SERIAL, removals), m->s, m->s)
                : numbered_matches(m, own, removals);
        plan_add(plan,
                 "INSERT INTO %s (%s, " COUNT
                 ") SELECT %s, 1 FROM %s WHERE _redferry_place > _redferry_m." COUNT,
                 m->s, names, names, survivors);
        plan_add(plan, "%s", removal);
        return;
    }
    const char *names = all_columns(plan, binding->table, NULL);
    plan_add(
        plan,
        "CREATE TEMP TABLE redferry_survivors AS SELECT %s FROM %s WHERE _redferry_place > " COUNT,
        names, numbered_matches(m, all_columns(plan, binding->table, m->t), removals));
    plan_add(plan, "%s", removal);
    plan_add(plan, "INSERT INTO %s (%s) SELECT %s FROM redferry_survivors", m->table, names, names);
    plan_add(plan, "DROP TABLE redferry_survivors");
}

void merge_counted(const Merge *m, StageFacts facts)
{
    Plan *plan = m->plan;
    bool redshift = plan->engine == ENGINE_REDSHIFT;
    const char *removals =
        plan_text(plan,
                  "(SELECT %s AS _redferry_print, SUM(-" COUNT ") AS " COUNT
                  "%s FROM %s WHERE " COUNT " < 0 GROUP BY 1) " W,
                  phrase_fingerprint(plan, m->binding, m->s),
                  plan->large_values ? ", MIN(" SERIAL ") AS " SERIAL : "", m->s);
    /* The sieve is hashed only if the server knows that it fits in memory. */
    if (facts.removes && !redshift)
        plan_add(plan, "ANALYZE %s (" COUNT ")", m->s);
    if (facts.removes && redshift)
        remove_on_redshift(m, removals);
    else if (facts.removes)
        plan_add(plan,
                 "DELETE FROM %s USING %s WHERE _redferry_place <= " COUNT
                 " AND %s.ctid = _redferry_row AND %s.tableoid = _redferry_part",
                 m->table,
                 numbered_matches(
                     m,
                     plan_text(plan, "%s.ctid AS _redferry_row, %s.tableoid AS _redferry_part",
                               m->t, m->t),
                     removals),
                 m->t, m->t);
    /* For Redshift, which has no series, the loader has already repeated the rows. */
    plan_add(plan, "%s SELECT %s FROM %s%s WHERE " COUNT " > 0",
             phrase_insert(plan, m->binding, ""), phrase_columns(plan, m->binding, m->s), m->s,
             redshift ? "" : ", generate_series(1, " COUNT ") _redferry_n");
}
