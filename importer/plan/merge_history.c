/* A `merge` under keep = "history". */
#include "importer/plan/merging.h"

/* Aliases: a staged version, and the one before it. */
#define V "_redferry_v"
#define P "_redferry_p"
#define VERSIONS_INDEX "redferry_versions"

/* The stage's keys and times, each with its neighbours' among the versions of that key. */
static const char *timeline(const Merge *m)
{
    Plan *plan = m->plan;
    const char *window = plan_text(plan, "OVER (PARTITION BY %s ORDER BY %s)",
                                   phrase_key_groups(plan, m->binding, m->s), m->time);
    return plan_text(
        plan,
        "(SELECT %s, %s, LAG(%s) %s AS _redferry_previous, LEAD(%s) %s AS _redferry_next FROM %s)",
        phrase_key(plan, m->binding, m->s), m->time, m->time, window, m->time, window, m->s);
}

/* Whether the version leaves the row as `earlier` has it; `is_absent` says that that has none. */
static const char *changes_nothing(const Merge *m, const char *earlier, const char *is_absent)
{
    return plan_text(
        m->plan,
        "CASE WHEN %s THEN " V "." OPERATION " <> '%c' ELSE " V "." OPERATION " = '%c' AND %s END",
        is_absent, ROW_UPSERT, ROW_UPSERT, phrase_same_row(m->plan, m->binding, earlier, V));
}

/* PostgreSQL expects few rows from a join on key and time, and may look each up by itself. */
static void index_versions(const Merge *m)
{
    plan_add(m->plan, "CREATE INDEX " VERSIONS_INDEX " ON %s (%s, " TIME ")", m->s,
             phrase_key_for_index(m->plan, m->binding));
}

/* A row that changes nothing adds no version. */
static void drop_repeated_versions(const Merge *m)
{
    Plan *plan = m->plan;
    const Binding *binding = m->binding;
    if (!m->step->timed) {
        plan_add(plan, "DELETE FROM %s USING %s WHERE %s%s AND %s AND %s", m->s, m->table,
                 m->same_key, merge_and_latest(m), merge_operation_is(m, "=", ROW_UPSERT),
                 phrase_same_row(plan, binding, m->t, m->s));
        return;
    }
    const char *first_key = phrase_cell(plan, m->t, binding->columns[binding->shape->key[0]]);
    plan_add(plan,
             "DELETE FROM %s USING (SELECT %s, " W "." TIME " FROM %s " W " JOIN %s " V
             " ON %s AND " V "." TIME " = " W "." TIME " LEFT JOIN %s " P " ON %s AND " P "." TIME
             " = " W "._redferry_previous"
             " LEFT JOIN %s ON %s%s"
             " WHERE CASE WHEN " W "._redferry_previous IS NULL THEN %s ELSE %s END) _redferry_r"
             " WHERE %s AND _redferry_r." TIME " = %s",
             m->s, phrase_key(plan, binding, W), timeline(m), m->s,
             phrase_same_key(plan, binding, V, W), m->s, phrase_same_key(plan, binding, P, W),
             m->table, phrase_same_key(plan, binding, m->t, W), merge_and_latest(m),
             changes_nothing(m, m->t, plan_text(plan, "%s IS NULL", first_key)),
             changes_nothing(m, P, plan_text(plan, P "." OPERATION " <> '%c'", ROW_UPSERT)),
             phrase_same_key(plan, binding, "_redferry_r", m->s), m->time);
}

void merge_keeping_history(const Merge *m, bool again)
{
    Plan *plan = m->plan;
    bool timed = m->step->timed;
    bool indexes = timed && plan->engine == ENGINE_POSTGRES;
    if (indexes)
        index_versions(m);
    drop_repeated_versions(m);
    if (again)
        plan_add(plan, "DELETE FROM %s USING %s WHERE %s%s AND %s." VALID_FROM " = %s", m->table,
                 m->s, m->same_key, merge_and_latest(m), m->t, m->time);
    const char *versions = timed ? plan_text(plan, "%s " W, timeline(m)) : NULL;
    if (timed)
        plan_add(plan,
                 "UPDATE %s SET " VALID_TO " = " W "." TIME " FROM %s WHERE %s%s AND " W
                 "._redferry_previous IS NULL",
                 m->table, versions, phrase_same_key(plan, m->binding, m->t, W),
                 merge_and_latest(m));
    else
        plan_add(plan, "UPDATE %s SET " VALID_TO " = %s FROM %s WHERE %s%s", m->table, m->time,
                 m->s, m->same_key, merge_and_latest(m));
    plan_add(plan, "%s SELECT %s, %s, %s FROM %s%s WHERE %s",
             phrase_insert(plan, m->binding, ", " VALID_FROM ", " VALID_TO),
             phrase_columns(plan, m->binding, m->s), m->time,
             timed ? W "._redferry_next" : "NULL::timestamptz", m->s,
             timed ? plan_text(plan, " JOIN %s ON %s AND " W "." TIME " = %s", versions,
                               phrase_same_key(plan, m->binding, W, m->s), m->time)
                   : "",
             merge_operation_is(m, "=", ROW_UPSERT));
    if (indexes)
        plan_add(plan, "DROP INDEX pg_temp." VERSIONS_INDEX);
}
