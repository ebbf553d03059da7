#include "importer/apply/work.h"

#include "common/batch/words.h"
#include "importer/apply/claim.h"

#include <inttypes.h>

static bool step_outside(Work *work, const Statement *statement, Error *err)
{
    work->transaction->outside = g_strdup(statement->sql);
    work->transaction->outside_asks = statement->grants_on != NULL;
    return error_set(err, ERROR_TRANSIENT, "a statement must run before the transaction");
}

static bool copy_grants(Work *work, const Statement *statement, Error *err)
{
    PGresult *grants = NULL;
    if (!g_hash_table_lookup_extended(work->target->answers, statement->sql, NULL,
                                      (void **)&grants))
        return work->target->mode != TARGET_WRITE || step_outside(work, statement, err);
    for (int row = 0; row < PQntuples(grants); row++) {
        const char *right = PQgetvalue(grants, row, 0);
        const char *kind = PQgetvalue(grants, row, 1);
        const char *name = PQgetvalue(grants, row, 2);
        const char *grantee =
            strcmp(kind, "public") == 0
                ? "PUBLIC"
                : plan_text(work->plan, "%s %s", strcmp(kind, "user") == 0 ? "" : kind,
                            plan_quote(work->plan, name));
        /* A datashare shows as a role, but takes no GRANT. */
        if (is_plain_word(right) && is_plain_word(kind) && !g_str_has_prefix(name, "ds:") &&
            !target_run(work->target, err, "GRANT %s ON %s TO %s", right, statement->grants_on,
                        grantee))
            return false;
    }
    return true;
}

static bool run_statement(Work *work, const Statement *statement, Error *err)
{
    if (statement->grants_on != NULL)
        return copy_grants(work, statement, err);
    if (statement->outside && work->target->mode == TARGET_WRITE)
        return step_outside(work, statement, err);
    if (statement->resolves == RESOLVES_NONE)
        return target_run(work->target, err, "%s", statement->sql);
    int64_t rows = work->partial_rows;
    if (!target_execute(work->target, statement->sql, &rows, err))
        return false;
    work->partial_rows -= rows;
    if (statement->resolves == RESOLVES_SOME || work->partial_rows <= 0)
        return true;
    error_set(err, ERROR_DECISION,
              "%" PRId64 " updated rows are not on the target, and the source did not resend their "
              "large values",
              work->partial_rows);
    return error_hint(err, RECOPY_HINT);
}

bool work_run_plan(Work *work, Error *err)
{
    GArray *statements = work->plan->statements;
    for (guint i = 0; i < statements->len; i++)
        if (!run_statement(work, &g_array_index(statements, Statement, i), err))
            return false;
    g_array_set_size(statements, 0);
    return true;
}

bool work_load(Work *work, RowLoad *load, Error *err)
{
    load->step = work->step;
    load->batch = work->task->batch->number;
    load->prefetch = work->transaction->prefetch;
    if (!work_run_plan(work, err) || !rows_load(work->target, load, err))
        return false;
    work->transaction->set_aside += load->set_aside;
    return true;
}
