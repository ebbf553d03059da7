#include "importer/plan/merge.h"

#include "importer/plan/merging.h"

static void add_fields(Plan *plan, Table *stage, const Binding *binding, const Step *step)
{
    const Shape *shape = step->shape;
    for (size_t i = 0; i < shape->column_count; i++)
        table_add_column(stage, plan->engine, binding->columns[i]->name,
                         binding->columns[i]->type_name);
    if (step->layout == LAYOUT_COUNTED)
        table_add_column(stage, plan->engine, COUNT, "bigint");
    if (step->layout == LAYOUT_COUNTED && plan->large_values)
        table_add_column(stage, plan->engine, SERIAL, "bigint IDENTITY(1, 1)");
    if (step->layout == LAYOUT_KEYED)
        table_add_column(stage, plan->engine, OPERATION, "varchar(1)");
    if (step->timed)
        table_add_column(stage, plan->engine, TIME, "timestamptz");
    if (step->partial)
        table_add_column(stage, plan->engine, UNCHANGED,
                         plan_text(plan, "varchar(%d)", SHAPE_MAX_COLUMNS));
    for (size_t i = 0; step->partial && i < shape->key_count; i++)
        table_add_column(stage, plan->engine, plan_text(plan, ORIGIN, i + 1),
                         binding->columns[shape->key[i]]->type_name);
}

static Table *name_stage(Plan *plan, Table *draft)
{
    g_autoptr(GString) definition = g_string_new(NULL);
    for (guint i = 0; i < draft->columns->len; i++) {
        const TableColumn *column = draft->columns->pdata[i];
        g_string_append_printf(definition, "%s %s,", plan_quote(plan, column->name),
                               column->type_name);
    }
    char hash[SHA256_HEX_SIZE];
    sha256_hex(definition->str, definition->len, hash);
    Table *stage = table_new(NULL, plan_text(plan, "redferry_stage_%.16s", hash));
    table_move(draft, stage);
    return stage;
}

Table *merge_stage(Plan *plan, const Binding *binding, const Step *step)
{
    g_autoptr(Table) draft = table_new(NULL, "");
    add_fields(plan, draft, binding, step);
    return name_stage(plan, draft);
}

Table *merge_key_stage(Plan *plan, const Binding *binding)
{
    g_autoptr(Table) draft = table_new(NULL, "");
    for (size_t i = 0; i < binding->shape->key_count; i++) {
        const TableColumn *column = binding->columns[binding->shape->key[i]];
        table_add_column(draft, plan->engine, column->name, column->type_name);
    }
    return name_stage(plan, draft);
}

const char *merge_and_latest(const Merge *m)
{
    return m->binding->keep == KEEP_HISTORY
               ? plan_text(m->plan, " AND %s." VALID_TO " IS NULL", m->t)
               : "";
}

const char *merge_operation_is(const Merge *m, const char *comparison, char operation)
{
    if (m->step->layout == LAYOUT_KEYED)
        return plan_text(m->plan, "%s %s '%c'", m->operation, comparison, operation);
    return (operation == ROW_UPSERT) == (*comparison == '=') ? "TRUE" : "FALSE";
}

/* A cursor cannot tell an insert from an update, or know what the target has: that is done here. */
static void drop_unwanted_rows(const Merge *m)
{
    Plan *plan = m->plan;
    const Binding *binding = m->binding;
    unsigned operations = m->step->copy == NULL ? m->step->shape->operations : OPERATION_ALL;
    const char *live = binding->keep == KEEP_DELETED
                           ? plan_text(plan, " AND %s." DELETED_AT " IS NULL", m->t)
                           : merge_and_latest(m);
    const char *unwanted = merge_operation_is(m, "=", ROW_UPSERT);
    if ((operations & OPERATION_UPDATE) != 0)
        unwanted = plan_text(plan, "%s > %s AND %s", phrase_cursor(plan, binding, m->t),
                             phrase_cursor(plan, binding, m->s),
                             phrase_cursor_is_past(plan, binding, m->t, m->step->at));
    plan_add(plan, "DELETE FROM %s USING %s WHERE %s%s AND %s", m->s, m->table, m->same_key, live,
             unwanted);
    if ((operations & OPERATION_INSERT) == 0)
        plan_add(plan, "DELETE FROM %s WHERE NOT EXISTS (SELECT 1 FROM %s WHERE %s%s)", m->s,
                 m->table, m->same_key, live);
}

bool merge_conflicts_on_key(const Binding *binding)
{
    size_t matched = 0;
    for (size_t i = 0; i < binding->shape->key_count; i++)
        matched += binding->columns[binding->shape->key[i]]->in_key;
    size_t own = 0;
    bool assignable = true;
    for (guint i = 0; i < binding->table->columns->len; i++) {
        const TableColumn *column = binding->table->columns->pdata[i];
        own += column->in_key;
        assignable &= column->in_key || !column->numbered;
    }
    return binding->table->sole_key && assignable && matched == binding->shape->key_count &&
           own == matched;
}

bool merge_may_swap(const Plan *plan, const Binding *binding, const Step *step)
{
    return plan->engine == ENGINE_POSTGRES && binding->keep == KEEP_CURRENT &&
           step->layout != LAYOUT_COUNTED && !step->partial && step->shape->cursor == NULL &&
           !binding->has_extras && !binding->has_computed && !binding->table->has_triggers &&
           merge_conflicts_on_key(binding);
}

/* Without the stage's size, the server may scan a large table for a few rows. */
static void analyze(Plan *plan, const char *stage, const char *columns)
{
    if (plan->engine == ENGINE_POSTGRES)
        plan_add(plan, "SET LOCAL default_statistics_target = 10; ANALYZE %s (%s)", stage, columns);
}

void plan_delete_keys(Plan *plan, const Binding *binding, const Table *stage)
{
    const char *key = phrase_key(plan, binding, NULL);
    const TableColumn *first = binding->columns[binding->shape->key[0]];
    /* One walk along the index, and each page of the table once: half the time of a join. */
    if (binding->shape->key_count == 1 && first->known && !first->type.array &&
        type_has_equality(&first->type)) {
        plan_add(plan, "DELETE FROM %s WHERE %s = ANY (ARRAY(TABLE %s))", binding->table->sql, key,
                 stage->sql);
        return;
    }
    analyze(plan, stage->sql, key);
    plan_add(plan, "DELETE FROM %s USING %s WHERE %s", binding->table->sql, stage->sql,
             phrase_same_key(plan, binding, plan_quote(plan, binding->table->name), stage->sql));
}

/* NULL if there is nothing to assign. */
static const char *assignments(const Merge *m, const char *of, const char *deleted_at)
{
    List cells = {.separator = ", "};
    const char *own = phrase_assignments(m->plan, m->binding, of);
    if (own != NULL)
        list_add(&cells, "%s", own);
    if (deleted_at != NULL)
        list_add(&cells, DELETED_AT " = %s", deleted_at);
    return list_end(m->plan, &cells);
}

static void delete_matches(const Merge *m, const char *condition)
{
    if (condition != NULL)
        plan_add(m->plan, "DELETE FROM %s USING %s WHERE %s AND %s", m->table, m->s, m->same_key,
                 condition);
}

/*
 * Makes the table hold the stage's rows that meet `wanted`, and none for the stage's keys that meet
 * `gone`, which may be NULL. `deleted_at` is NULL in a mirror.
 */
static void upsert(const Merge *m, const char *wanted, const char *gone, const char *deleted_at)
{
    Plan *plan = m->plan;
    const char *absent = "";
    const char *conflict = "";
    if (merge_conflicts_on_key(m->binding)) {
        const char *cells =
            assignments(m, "EXCLUDED", deleted_at == NULL ? NULL : "EXCLUDED." DELETED_AT);
        delete_matches(m, gone);
        conflict = plan_text(plan, " ON CONFLICT (%s) DO %s", phrase_key(plan, m->binding, NULL),
                             cells == NULL ? "NOTHING" : plan_text(plan, "UPDATE SET %s", cells));
    } else if (m->binding->has_extras) {
        const char *cells = assignments(m, m->s, deleted_at);
        delete_matches(m, gone);
        if (cells != NULL)
            plan_add(plan, "UPDATE %s SET %s FROM %s WHERE %s AND %s", m->table, cells, m->s,
                     m->same_key, wanted);
        absent =
            plan_text(plan, " AND NOT EXISTS (SELECT 1 FROM %s WHERE %s)", m->table, m->same_key);
    } else {
        delete_matches(m, gone == NULL ? wanted : "TRUE");
    }
    /* In the key's order, PostgreSQL visits each page of the index once. */
    const char *order =
        plan->engine == ENGINE_POSTGRES
            ? plan_text(plan, " ORDER BY %s", phrase_key_groups(plan, m->binding, m->s))
            : "";
    plan_add(plan, "%s SELECT %s%s FROM %s WHERE %s%s%s%s",
             phrase_insert(plan, m->binding, deleted_at == NULL ? "" : ", " DELETED_AT),
             phrase_columns(plan, m->binding, m->s),
             deleted_at == NULL ? "" : plan_text(plan, ", %s", deleted_at), m->s, wanted, absent,
             order, conflict);
}

static void merge_keeping_deleted(const Merge *m)
{
    if (m->step->layout == LAYOUT_KEYED)
        plan_add(m->plan,
                 "UPDATE %s SET " DELETED_AT " = %s FROM %s WHERE %s AND %s AND %s." DELETED_AT
                 " IS NULL",
                 m->table, m->time, m->s, m->same_key, merge_operation_is(m, "=", ROW_DELETE),
                 m->t);
    upsert(m, merge_operation_is(m, "<>", ROW_DELETE), NULL,
           plan_text(m->plan, "CASE WHEN %s THEN %s END", merge_operation_is(m, "=", ROW_RETIRED),
                     m->time));
}

void plan_merge(Plan *plan, const Binding *binding, const Step *step, const Table *stage,
                StageFacts facts, bool again)
{
    Merge m = {.plan = plan,
               .binding = binding,
               .step = step,
               .table = binding->table->sql,
               .t = plan_quote(plan, binding->table->name),
               .s = stage->sql};
    if (step->layout == LAYOUT_COUNTED) {
        merge_counted(&m, facts);
        return;
    }
    if (step->shape->key_count == 0) {
        plan_add(plan, "%s SELECT %s FROM %s", phrase_insert(plan, binding, ""),
                 phrase_columns(plan, binding, m.s), m.s);
        return;
    }
    m.same_key = phrase_same_key(plan, binding, m.t, m.s);
    m.operation = plan_text(plan, "%s." OPERATION, m.s);
    m.time = step->timed ? plan_text(plan, "%s." TIME, m.s) : phrase_time(plan, step->at);
    analyze(plan, m.s,
            plan_text(plan, "%s%s%s", phrase_key(plan, binding, NULL), step->timed ? ", " TIME : "",
                      step->layout == LAYOUT_KEYED ? ", " OPERATION : ""));
    if (facts.partial_rows > 0)
        merge_resolve_unchanged(&m);
    if (step->shape->cursor != NULL)
        drop_unwanted_rows(&m);
    if (binding->keep == KEEP_HISTORY)
        merge_keeping_history(&m, again);
    else if (binding->keep == KEEP_DELETED)
        merge_keeping_deleted(&m);
    else
        upsert(&m, merge_operation_is(&m, "=", ROW_UPSERT),
               step->layout == LAYOUT_KEYED ? merge_operation_is(&m, "<>", ROW_UPSERT) : NULL,
               NULL);
}
