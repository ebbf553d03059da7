#include "importer/verify/checks.h"

#include "common/batch/request.h"
#include "common/checksum/sum_sql.h"
#include "common/db/quote.h"
#include "importer/apply/claim.h"
#include "importer/plan/phrases.h"

#define CHECKS_TABLE OWN_SCHEMA ".checks"

static StoredRows stored_rows(Plan *plan, const Binding *binding)
{
    const Shape *shape = binding->shape;
    StoredRows rows = {plan->engine, shape, g_new(StoredColumn, shape->column_count)};
    g_ptr_array_add(plan->memory, rows.columns);
    const char *table = plan_quote(plan, binding->table->name);
    for (size_t i = 0; i < shape->column_count; i++)
        rows.columns[i] = (StoredColumn){.sql = phrase_cell(plan, table, binding->columns[i]),
                                         .type = binding->columns[i]->type};
    return rows;
}

const char *checks_in_scope(Plan *plan, const Binding *binding, const Scope *scope)
{
    StoredRows rows = stored_rows(plan, binding);
    return plan_own(plan, stored_in_scope(&rows, scope));
}

bool checks_scope_fits(const Target *target, const Step *step)
{
    return step->shape->key_count > 0 || step->scope->engine == target->engine;
}

static const char *literal(Plan *plan, const char *text)
{
    return plan_own(plan, sql_literal(plan->engine, text));
}

static const char *source_literal(Plan *plan, const Shape *shape)
{
    return literal(plan, plan_own(plan, books_source(shape->schema, shape->name)));
}

static char *measure(Target *target, Plan *plan, const Step *step, Table *table, bool thorough,
                     Error *err)
{
    static const char *const live[] = {[KEEP_CURRENT] = "",
                                       [KEEP_DELETED] = " WHERE " DELETED_AT " IS NULL",
                                       [KEEP_HISTORY] = " WHERE " VALID_TO " IS NULL"};
    Binding binding;
    if (!plan_bind(plan, step->shape, table, step->shape->keep, &binding, err))
        return NULL;
    StoredRows rows = stored_rows(plan, &binding);
    const char *from = plan_text(plan, " FROM %s%s", table->sql, live[step->shape->keep]);
    size_t count = step->check->bucket_count;
    g_autofree Bucket *buckets = stored_measure_longest(target->db, &rows, from, thorough, err)
                                     ? stored_sum(target->db, &rows, from, count, err)
                                     : NULL;
    /* Trying for ever a scan that the target cancels, or has no room for, would stop all tables. */
    if (buckets == NULL && err->kind == ERROR_TRANSIENT &&
        (error_has_code(err, "57014") || g_str_has_prefix(err->code, "53")))
        err->kind = ERROR_FAILED;
    return buckets == NULL ? NULL : sums_print(buckets, count);
}

static bool report_missing(Books *books, const Step *step, GPtrArray *verdicts, Error *err)
{
    Verdict *verdict = verdict_of_failure(step, "it is not on the target");
    g_ptr_array_add(verdicts, verdict);
    g_autoptr(Request) resync = request_new(REQUEST_RESYNC, (char *[]){verdict->label, NULL});
    g_autoptr(Request) verify = request_new(REQUEST_VERIFY, resync->tables);
    Store *store = books->target->store;
    return !step->check->repair || (verdict->repairing = request_post(store, resync, err) &&
                                                         request_post(store, verify, err));
}

static bool mark(Books *books, Plan *plan, const Step *step, bool thorough, GPtrArray *verdicts,
                 Error *err)
{
    Target *target = books->target;
    const Shape *shape = step->shape;
    Table *table = claim_locate(target, shape->schema, shape->name, shape->schema_chosen, err);
    if (table == NULL || !table->exists)
        return table != NULL && report_missing(books, step, verdicts, err);
    g_autofree char *sums = measure(target, plan, step, table, thorough, err);
    const char *source = source_literal(plan, shape);
    return sums != NULL &&
           target_run(target, err,
                      "DELETE FROM " CHECKS_TABLE " WHERE pipeline = %s AND source = %s",
                      books->pipeline, source) &&
           target_run(target, err,
                      "INSERT INTO " CHECKS_TABLE
                      " (pipeline, source, id, sums) VALUES (%s, %s, '%s', '%s')",
                      books->pipeline, source, step->check->id, sums);
}

/* With no measurement, the first step has already given a verdict, or the table was parked. */
static bool compare(Books *books, Plan *plan, const Step *step, GPtrArray *verdicts, Error *err)
{
    Target *target = books->target;
    const char *row = plan_text(plan, " FROM " CHECKS_TABLE " WHERE pipeline = %s AND id = '%s'",
                                books->pipeline, step->check->id);
    g_autoptr(PGresult) stored = db_query(target->db, plan_text(plan, "SELECT sums%s", row), err);
    if (stored == NULL)
        return false;
    g_autofree Bucket *measured =
        PQntuples(stored) == 0 ? NULL
                               : sums_parse(PQgetvalue(stored, 0, 0), step->check->bucket_count);
    if (measured == NULL)
        return true;
    Verdict *verdict = verdict_new(step, target->engine, measured);
    g_ptr_array_add(verdicts, verdict);
    /* Before the commit, since asking twice does less harm than not asking. */
    return (!step->check->repair || verdict_request_repair(verdict, target->store, err)) &&
           target_run(target, err, "DELETE%s", row);
}

bool checks_apply(Books *books, const Step *step, bool thorough, GPtrArray *verdicts, Error *err)
{
    if (books->target->mode != TARGET_WRITE)
        return true;
    g_autoptr(Plan) plan = plan_new(books->target->engine, books->target->folds_names);
    return step->check->sums[books->target->engine] == NULL
               ? mark(books, plan, step, thorough, verdicts, err)
               : compare(books, plan, step, verdicts, err);
}
