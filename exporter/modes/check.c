#include "exporter/modes/check.h"

#include "exporter/modes/spool.h"

static bool ignore_row(Sink *sink G_GNUC_UNUSED, const Cell *cells G_GNUC_UNUSED,
                       Error *err G_GNUC_UNUSED)
{
    return true;
}

/* Finds a faulty `where` or a missing privilege, without reading a row. */
static bool try_read(Findings *findings, Source *source, const TablePlan *plan, Error *err)
{
    Selection selection = plan_selection(plan);
    selection.condition = "1 = 0";
    if (!source->ops->begin(source, err))
        return false;
    if (!source->ops->read(source, &selection, &(Sink){.row = ignore_row}, err)) {
        err->kind = err->kind == ERROR_FAILED ? ERROR_USAGE : err->kind;
        error_context(err, "cannot read table %s", plan->source_label);
        if (*err->hint == '\0')
            error_hint(err, "Check its where, and that the user in source.url may select from it.");
        if (source->config->source.database.before_sql == NULL)
            findings_add(findings, err);
        else
            findings_note("%s, unless source.before_sql mends that", err->message);
    }
    return source->ops->end(source, err);
}

static void note_cursor(const TablePlan *plan, bool sees_transactions)
{
    const TableRule *rule = &plan->table->rule;
    const unsigned removals = OPERATION_DELETE | OPERATION_TRUNCATE;
    if (rule->reconcile_every == 0 && (rule->operations & OPERATION_DELETE) != 0)
        findings_note("table %s follows a cursor, so deletes are not seen; set reconcile_every to "
                      "find them",
                      plan->source_label);
    if (rule->reconcile_every > 0 && (rule->operations & removals) != removals)
        findings_note("reconcile_every removes no row of table %s, because its operations lack "
                      "\"delete\" or \"truncate\"",
                      plan->source_label);
    if (!sees_transactions && rule->lookback == 0)
        findings_note("the source does not show its open transactions, so each run reads the last "
                      "day's changes of table %s again; set lookback to the longest that a "
                      "transaction takes",
                      plan->source_label);
}

static void note_table(const Source *source, const TablePlan *plan, bool sees_transactions)
{
    if (plan->shape->cursor != NULL)
        note_cursor(plan, sees_transactions);
    if (plan->mode == MODE_HASH && plan->shape->key_count == 0)
        findings_note(
            "table %s has no key, so mode \"hash\" sends all of it after any change; name "
            "one with key",
            plan->source_label);
    if (source->ops->unload != NULL && plan->any_masked)
        findings_note("table %s has mask_columns, so it is read through the connection, which is "
                      "slower than UNLOAD",
                      plan->source_label);
}

static bool check_tables(Findings *findings, Source *source, Store *store, const GPtrArray *plans,
                         Error *err)
{
    g_auto(GStrv) open = NULL;
    if (source->ops->open_transactions != NULL &&
        !source->ops->open_transactions(source, &open, err))
        return false;
    if (source->ops->unload != NULL && store_identity(store) == NULL)
        findings_note("the store is a directory, which UNLOAD cannot reach, so every row is read "
                      "through the connection");
    bool compares = false;
    for (guint i = 0; i < plans->len; i++) {
        const TablePlan *plan = plans->pdata[i];
        if (plan->mode == MODE_CDC || plan->problem != NULL)
            continue;
        compares |= plan->mode != MODE_FULL;
        note_table(source, plan, open != NULL);
        if (!try_read(findings, source, plan, err))
            return false;
    }
    return !compares || spool_check(err);
}

void modes_check(Findings *findings, Source *source, Store *store, const GPtrArray *plans)
{
    Error problem;
    if (!check_tables(findings, source, store, plans, &problem))
        findings_add(findings, &problem);
}
