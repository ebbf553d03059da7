#include "importer/plan/replace.h"

#include "importer/plan/phrases.h"

#define C "_redferry_c"

/* Narrows a condition to the rows that have not been retired. */
static const char *and_live(Plan *plan, const Binding *binding)
{
    if (binding->keep == KEEP_CURRENT)
        return "";
    return plan_text(plan, " AND %s.%s IS NULL", plan_quote(plan, binding->table->name),
                     binding->keep == KEEP_HISTORY ? VALID_TO : DELETED_AT);
}

/* `with` is a further table for the condition to read, or NULL. */
static void retire(Plan *plan, const Binding *binding, const char *with, const char *condition,
                   int64_t at)
{
    const char *table = binding->table->sql;
    if (binding->keep == KEEP_CURRENT)
        plan_add(plan, "DELETE FROM %s WHERE %s", table, condition);
    else
        plan_add(plan, "UPDATE %s SET %s = %s%s WHERE %s%s", table,
                 binding->keep == KEEP_HISTORY ? VALID_TO : DELETED_AT, phrase_time(plan, at),
                 with == NULL ? "" : plan_text(plan, " FROM %s", with), condition,
                 and_live(plan, binding));
}

static void insert_from(Plan *plan, const Binding *binding, const char *rest, int64_t at)
{
    bool history = binding->keep == KEEP_HISTORY;
    plan_add(plan, "%s SELECT %s%s FROM %s",
             phrase_insert(plan, binding, history ? ", " VALID_FROM : ""),
             phrase_columns(plan, binding, C),
             history ? plan_text(plan, ", %s", phrase_time(plan, at)) : "", rest);
}

/* With no key and no leave to delete, a copy can only add the rows that the table lacks. */
static void add_missing_rows(Plan *plan, const Binding *binding, const Table *side, int64_t at)
{
    const char *own = phrase_fingerprint(plan, binding, side->sql);
    insert_from(plan, binding,
                plan_text(plan,
                          "(SELECT %s, %s AS _redferry_print, ROW_NUMBER() OVER (PARTITION BY %s)"
                          " AS _redferry_place FROM %s) " C " LEFT JOIN (SELECT %s AS"
                          " _redferry_print, COUNT(*) AS _redferry_count FROM %s _redferry_t"
                          " GROUP BY 1) _redferry_h ON _redferry_h._redferry_print = " C
                          "._redferry_print WHERE _redferry_place > COALESCE(_redferry_count, 0)",
                          phrase_columns(plan, binding, NULL), own, own, side->sql,
                          phrase_fingerprint(plan, binding, "_redferry_t"), binding->table->sql),
                at);
}

static void update_rows(Plan *plan, const Binding *binding, const char *copy, const char *same_key,
                        unsigned operations, int64_t at)
{
    const char *t = plan_quote(plan, binding->table->name);
    const char *differs = (operations & OPERATION_UPDATE) == 0
                              ? NULL
                              : plan_text(plan, "NOT %s", phrase_same_row(plan, binding, t, C));
    const char *cells = phrase_assignments(plan, binding, C);
    if (binding->keep == KEEP_DELETED)
        plan_add(plan,
                 "UPDATE %s SET %s" DELETED_AT " = NULL FROM %s WHERE %s AND (%s." DELETED_AT
                 " IS NOT NULL OR %s)",
                 binding->table->sql, cells == NULL ? "" : plan_text(plan, "%s, ", cells), copy,
                 same_key, t, differs == NULL ? "FALSE" : differs);
    else if (binding->keep == KEEP_HISTORY && differs != NULL)
        retire(plan, binding, copy, plan_text(plan, "%s AND %s", same_key, differs), at);
    else if (differs != NULL && cells != NULL)
        plan_add(plan, "UPDATE %s SET %s FROM %s WHERE %s AND %s", binding->table->sql, cells, copy,
                 same_key, differs);
}

static void reconcile(Plan *plan, const Binding *binding, const char *copy, unsigned operations,
                      const char *within, int64_t at)
{
    const char *t = plan_quote(plan, binding->table->name);
    const char *same_key = phrase_same_key(plan, binding, t, C);
    if ((operations & OPERATION_DELETE) != 0 && (operations & OPERATION_TRUNCATE) != 0)
        retire(plan, binding, NULL,
               plan_text(plan, "NOT EXISTS (SELECT 1 FROM %s WHERE %s)%s", copy, same_key,
                         within == NULL ? "" : plan_text(plan, " AND %s", within)),
               at);
    update_rows(plan, binding, copy, same_key, operations, at);
    const char *lacking = plan_text(plan, "%s WHERE NOT EXISTS (SELECT 1 FROM %s WHERE %s%s)", copy,
                                    binding->table->sql, same_key, and_live(plan, binding));
    if ((operations & OPERATION_INSERT) != 0)
        insert_from(plan, binding, lacking, at);
    else if (binding->keep == KEEP_HISTORY)
        insert_from(plan, binding,
                    plan_text(plan,
                              "%s AND EXISTS (SELECT 1 FROM %s WHERE %s AND %s." VALID_TO " = %s)",
                              lacking, binding->table->sql, same_key, t, phrase_time(plan, at)),
                    at);
}

static void drop_known_rows(Plan *plan, const Binding *binding, const Table *side, int64_t at)
{
    const char *table = binding->table->sql;
    const char *t = plan_quote(plan, binding->table->name);
    const char *s = plan_quote(plan, side->name);
    plan_add(plan, "DELETE FROM %s USING %s WHERE %s AND %s < (SELECT MAX(%s) FROM %s WHERE %s)",
             side->sql, table, phrase_same_key(plan, binding, t, s),
             phrase_cursor(plan, binding, s), phrase_cursor(plan, binding, t), table,
             phrase_cursor_is_past(plan, binding, t, at));
}

void plan_replace(Plan *plan, const Binding *binding, const Table *side, Reload reload,
                  unsigned operations, int64_t at)
{
    const char *copy = plan_text(plan, "%s " C, side->sql);
    if (reload == RELOAD_DISCARD)
        plan_add(plan, "DELETE FROM %s", binding->table->sql);
    if (reload == RELOAD_CATCH_UP) {
        drop_known_rows(plan, binding, side, at);
        reconcile(plan, binding, copy, operations & ~(unsigned)OPERATION_DELETE, NULL, at);
    } else if (reload != RELOAD_COMPARE) {
        insert_from(plan, binding, copy, at);
    } else if (binding->shape->key_count > 0) {
        if (plan->engine == ENGINE_POSTGRES)
            plan_add(plan, "ANALYZE %s (%s)", side->sql, phrase_key(plan, binding, NULL));
        reconcile(plan, binding, copy, operations, NULL, at);
    } else if ((operations & OPERATION_INSERT) != 0) {
        add_missing_rows(plan, binding, side, at);
    }
}

void plan_replace_part(Plan *plan, const Binding *binding, const Table *side, Reload reload,
                       const char *within, int64_t at)
{
    const Shape *shape = binding->shape;
    const char *copy = plan_text(plan, "%s " C, side->sql);
    if (reload == RELOAD_DISCARD)
        plan_add(plan, "DELETE FROM %s WHERE %s", binding->table->sql, within);
    if (shape->key_count > 0)
        reconcile(plan, binding, copy, shape->operations, within, at);
    else
        plan_replace(plan, binding, side, reload == RELOAD_DISCARD ? RELOAD_EMPTY : reload,
                     shape->operations, at);
}

void plan_truncate(Plan *plan, const Binding *binding, int64_t at)
{
    /* A version that the same transaction made was never seen. */
    if (binding->keep == KEEP_HISTORY)
        plan_add(plan, "DELETE FROM %s WHERE " VALID_TO " IS NULL AND " VALID_FROM " = %s",
                 binding->table->sql, phrase_time(plan, at));
    retire(plan, binding, NULL, "TRUE", at);
}
