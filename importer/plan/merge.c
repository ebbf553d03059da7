#include "importer/plan/merge.h"

#include "importer/plan/phrases.h"

#define OPERATION "_redferry_operation"
#define TIME "_redferry_time"
#define UNCHANGED "_redferry_unchanged"
#define ORIGIN "_redferry_origin_%zu"
#define COUNT "_redferry_count"

typedef struct {
    Plan *plan;
    const Binding *binding;
    const Step *step;
    const char *table;    /* with its schema */
    const char *t;        /* and without, as its columns are named */
    const char *s;        /* the stage */
    const char *same_key; /* of the two */
    const char *operation, *time;
} Merge;

static void add_fields(Plan *plan, Table *stage, const Binding *binding, const Step *step)
{
    const Shape *shape = step->shape;
    for (size_t i = 0; i < shape->column_count; i++)
        table_add_column(stage, plan->engine, binding->columns[i]->name,
                         binding->columns[i]->type_name);
    if (step->layout == LAYOUT_COUNTED)
        table_add_column(stage, plan->engine, COUNT, "bigint");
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

Table *merge_stage(Plan *plan, const Binding *binding, const Step *step)
{
    g_autoptr(Table) draft = table_new(NULL, "");
    add_fields(plan, draft, binding, step);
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

/* Narrows a match on the key to the row that now stands for it. */
static const char *and_latest(const Merge *m)
{
    return m->binding->keep == KEEP_HISTORY
               ? plan_text(m->plan, " AND %s." VALID_TO " IS NULL", m->t)
               : "";
}

static void resolve_unchanged(const Merge *m)
{
    Plan *plan = m->plan;
    const Shape *shape = m->step->shape;
    List cells = {.separator = ", "};
    for (size_t i = 0; i < shape->column_count; i++) {
        const TableColumn *column = m->binding->columns[i];
        list_add(&cells,
                 "%s = CASE WHEN SUBSTRING(%s." UNCHANGED ", %zu, 1) = '1' THEN %s ELSE %s END",
                 phrase_cell(plan, NULL, column), m->s, i + 1, phrase_cell(plan, m->t, column),
                 phrase_cell(plan, m->s, column));
    }
    List origin = {.separator = " AND "};
    for (size_t i = 0; i < shape->key_count; i++) {
        const TableColumn *column = m->binding->columns[shape->key[i]];
        list_add(&origin, "%s",
                 phrase_equal(plan, column, phrase_cell(plan, m->t, column),
                              plan_text(plan, "%s." ORIGIN, m->s, i + 1)));
    }
    plan_add(plan, "UPDATE %s SET %s FROM %s WHERE %s." UNCHANGED " IS NOT NULL AND %s%s", m->s,
             list_end(plan, &cells), m->table, m->s, list_end(plan, &origin), and_latest(m))
        ->resolves = true;
}

static const char *operation_is(const Merge *m, const char *comparison, char operation)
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
                           : and_latest(m);
    const char *unwanted = operation_is(m, "=", ROW_UPSERT);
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

/*
 * Makes the table hold the stage's rows that meet `wanted`, and none for the stage's keys that meet
 * `gone`, which may be NULL. `deleted_at` is NULL in a mirror.
 */
static void upsert(const Merge *m, const char *wanted, const char *gone, const char *deleted_at)
{
    Plan *plan = m->plan;
    const char *absent = "";
    if (m->binding->has_extras) {
        if (gone != NULL)
            plan_add(plan, "DELETE FROM %s USING %s WHERE %s AND %s", m->table, m->s, m->same_key,
                     gone);
        List cells = {.separator = ", "};
        const char *own = phrase_assignments(plan, m->binding, m->s);
        if (own != NULL)
            list_add(&cells, "%s", own);
        if (deleted_at != NULL)
            list_add(&cells, DELETED_AT " = %s", deleted_at);
        const char *assignments = list_end(plan, &cells);
        if (assignments != NULL)
            plan_add(plan, "UPDATE %s SET %s FROM %s WHERE %s AND %s", m->table, assignments, m->s,
                     m->same_key, wanted);
        absent =
            plan_text(plan, " AND NOT EXISTS (SELECT 1 FROM %s WHERE %s)", m->table, m->same_key);
    } else {
        plan_add(plan, "DELETE FROM %s USING %s WHERE %s%s", m->table, m->s, m->same_key,
                 gone == NULL ? plan_text(plan, " AND %s", wanted) : "");
    }
    plan_add(plan, "%s SELECT %s%s FROM %s WHERE %s%s",
             phrase_insert(plan, m->binding, deleted_at == NULL ? "" : ", " DELETED_AT),
             phrase_columns(plan, m->binding, m->s),
             deleted_at == NULL ? "" : plan_text(plan, ", %s", deleted_at), m->s, wanted, absent);
}

static void merge_keeping_deleted(const Merge *m)
{
    if (m->step->layout == LAYOUT_KEYED)
        plan_add(m->plan,
                 "UPDATE %s SET " DELETED_AT " = %s FROM %s WHERE %s AND %s AND %s." DELETED_AT
                 " IS NULL",
                 m->table, m->time, m->s, m->same_key, operation_is(m, "=", ROW_DELETE), m->t);
    upsert(
        m, operation_is(m, "<>", ROW_DELETE), NULL,
        plan_text(m->plan, "CASE WHEN %s THEN %s END", operation_is(m, "=", ROW_RETIRED), m->time));
}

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

#define W "_redferry_w"

/* A row that changes nothing adds no version. */
static void drop_repeated_versions(const Merge *m)
{
    Plan *plan = m->plan;
    const Binding *binding = m->binding;
    if (!m->step->timed) {
        plan_add(plan, "DELETE FROM %s USING %s WHERE %s%s AND %s AND %s", m->s, m->table,
                 m->same_key, and_latest(m), operation_is(m, "=", ROW_UPSERT),
                 phrase_same_row(plan, binding, m->t, m->s));
        return;
    }
    const char *state =
        plan_text(plan, "CASE WHEN %s THEN %s ELSE '' END", operation_is(m, "=", ROW_UPSERT),
                  phrase_fingerprint(plan, binding, m->s));
    plan_add(plan,
             "DELETE FROM %s USING (SELECT %s, " W "." TIME " FROM %s " W " LEFT JOIN %s ON %s%s"
             " WHERE " W "._redferry_state = CASE WHEN " W "._redferry_previous IS NOT NULL THEN " W
             "._redferry_former WHEN %s IS NULL THEN '' ELSE %s END) _redferry_r"
             " WHERE %s AND _redferry_r." TIME " = %s",
             m->s, phrase_key(plan, binding, W), timeline(m, state), m->table,
             phrase_same_key(plan, binding, m->t, W), and_latest(m),
             phrase_cell(plan, m->t, binding->columns[binding->shape->key[0]]),
             phrase_fingerprint(plan, binding, m->t),
             phrase_same_key(plan, binding, "_redferry_r", m->s), m->time);
}

static void merge_keeping_history(const Merge *m, bool again)
{
    Plan *plan = m->plan;
    bool timed = m->step->timed;
    drop_repeated_versions(m);
    if (again)
        plan_add(plan, "DELETE FROM %s USING %s WHERE %s%s AND %s." VALID_FROM " = %s", m->table,
                 m->s, m->same_key, and_latest(m), m->t, m->time);
    const char *versions = timed ? plan_text(plan, "%s " W, timeline(m, NULL)) : NULL;
    if (timed)
        plan_add(plan,
                 "UPDATE %s SET " VALID_TO " = " W "." TIME " FROM %s WHERE %s%s AND " W
                 "._redferry_previous IS NULL",
                 m->table, versions, phrase_same_key(plan, m->binding, m->t, W), and_latest(m));
    else
        plan_add(plan, "UPDATE %s SET " VALID_TO " = %s FROM %s WHERE %s%s", m->table, m->time,
                 m->s, m->same_key, and_latest(m));
    plan_add(plan, "%s SELECT %s, %s, %s FROM %s%s WHERE %s",
             phrase_insert(plan, m->binding, ", " VALID_FROM ", " VALID_TO),
             phrase_columns(plan, m->binding, m->s), m->time,
             timed ? W "._redferry_next" : "NULL::timestamptz", m->s,
             timed ? plan_text(plan, " JOIN %s ON %s AND " W "." TIME " = %s", versions,
                               phrase_same_key(plan, m->binding, W, m->s), m->time)
                   : "",
             operation_is(m, "=", ROW_UPSERT));
}

/* The table's rows that equal one to be removed, numbered from 1 among their equals. */
static const char *numbered_matches(const Merge *m, const char *fields, const char *removals)
{
    return plan_text(m->plan,
                     "(SELECT %s, " W "." COUNT ", ROW_NUMBER() OVER (PARTITION BY " W
                     "._redferry_print) AS _redferry_place FROM %s JOIN %s ON %s = " W
                     "._redferry_print) _redferry_m",
                     fields, m->table, removals, phrase_fingerprint(m->plan, m->binding, m->t));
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
        plan_add(
            plan,
            "INSERT INTO %s (%s, " COUNT ") SELECT %s, 1 FROM %s WHERE _redferry_place > " COUNT,
            m->s, names, names, numbered_matches(m, phrase_columns(plan, binding, m->t), removals));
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

static void merge_counted(const Merge *m, StageFacts facts)
{
    Plan *plan = m->plan;
    bool redshift = plan->engine == ENGINE_REDSHIFT;
    const char *removals = plan_text(plan,
                                     "(SELECT %s AS _redferry_print, SUM(-" COUNT ") AS " COUNT
                                     " FROM %s WHERE " COUNT " < 0 GROUP BY 1) " W,
                                     phrase_fingerprint(plan, m->binding, m->s), m->s);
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
    /* Without its size, the server may scan a large table for a few rows. */
    if (plan->engine == ENGINE_POSTGRES)
        plan_add(plan, "ANALYZE %s (%s)", m.s, phrase_key(plan, binding, NULL));
    if (facts.partial_rows > 0)
        resolve_unchanged(&m);
    if (step->shape->cursor != NULL)
        drop_unwanted_rows(&m);
    if (binding->keep == KEEP_HISTORY)
        merge_keeping_history(&m, again);
    else if (binding->keep == KEEP_DELETED)
        merge_keeping_deleted(&m);
    else
        upsert(&m, operation_is(&m, "=", ROW_UPSERT), operation_is(&m, "<>", ROW_UPSERT), NULL);
}
