/* A `merge` under keep = "history". */
#include "importer/plan/merging.h"

/* The stage's keys and times, each with its neighbours' among the versions of that key. */
static const char *timeline(const Merge *m, const char *further)
{
    Plan *plan = m->plan;
    const char *window = plan_text(plan, "OVER (PARTITION BY %s ORDER BY %s)",
                                   phrase_key_groups(plan, m->binding, m->s), m->time);
    return plan_text(
        plan,
        "(SELECT %s, %s, LAG(%s) %s AS _redferry_previous, LEAD(%s) %s AS "
        "_redferry_next%s FROM %s)",
        phrase_key(plan, m->binding, m->s), m->time, m->time, window, m->time, window,
        further == NULL ? ""
                        : plan_text(plan, ", %s AS _redferry_state, LAG(%s) %s AS _redferry_former",
                                    further, further, window),
        m->s);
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
    const char *state =
        plan_text(plan, "CASE WHEN %s THEN %s ELSE '' END", merge_operation_is(m, "=", ROW_UPSERT),
                  phrase_fingerprint(plan, binding, m->s));
    plan_add(plan,
             "DELETE FROM %s USING (SELECT %s, " W "." TIME " FROM %s " W " LEFT JOIN %s ON %s%s"
             " WHERE " W "._redferry_state = CASE WHEN " W "._redferry_previous IS NOT NULL THEN " W
             "._redferry_former WHEN %s IS NULL THEN '' ELSE %s END) _redferry_r"
             " WHERE %s AND _redferry_r." TIME " = %s",
             m->s, phrase_key(plan, binding, W), timeline(m, state), m->table,
             phrase_same_key(plan, binding, m->t, W), merge_and_latest(m),
             phrase_cell(plan, m->t, binding->columns[binding->shape->key[0]]),
             phrase_fingerprint(plan, binding, m->t),
             phrase_same_key(plan, binding, "_redferry_r", m->s), m->time);
}

void merge_keeping_history(const Merge *m, bool again)
{
    Plan *plan = m->plan;
    bool timed = m->step->timed;
    drop_repeated_versions(m);
    if (again)
        plan_add(plan, "DELETE FROM %s USING %s WHERE %s%s AND %s." VALID_FROM " = %s", m->table,
                 m->s, m->same_key, merge_and_latest(m), m->t, m->time);
    const char *versions = timed ? plan_text(plan, "%s " W, timeline(m, NULL)) : NULL;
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
}
