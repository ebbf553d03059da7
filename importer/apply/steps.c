#include "importer/apply/steps.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "importer/apply/claim.h"
#include "importer/apply/work.h"
#include "importer/plan/alter.h"
#include "importer/plan/create.h"
#include "importer/plan/names.h"
#include "importer/plan/replace.h"
#include "importer/verify/checks.h"

Transaction transaction_start(Books *books)
{
    return (Transaction){.books = books,
                         .verdicts = g_ptr_array_new_with_free_func((GDestroyNotify)verdict_free),
                         .stages = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                         .changed = g_hash_table_new(NULL, NULL)};
}

void transaction_clear(Transaction *transaction)
{
    prefetch_free(transaction->prefetch);
    g_hash_table_unref(transaction->stages);
    g_hash_table_unref(transaction->changed);
    g_ptr_array_unref(transaction->verdicts);
    g_free(transaction->outside);
}

static Table *find_side(Work *work, Copy **copy, Error *err)
{
    g_autofree char *name = books_side(work->books, work->step);
    *copy = g_hash_table_lookup(work->books->copies, name);
    Table *side = target_table(work->target, OWN_SCHEMA, name, err);
    if (side == NULL || side->exists || (*copy == NULL && work->step->action == ACTION_GATHER))
        return side;
    error_set(err, ERROR_DECISION, "the rows copied so far are gone from the target (%s)",
              side->sql);
    error_hint(err, RECOPY_HINT);
    return NULL;
}

/* A side table that will be moved into place is born there, to get the schema's default grants. */
static bool make_side(Work *work, const Claim *claim, Table *side, Error *err)
{
    const Shape *shape = work->step->shape;
    if (side->exists || claim->table->exists || work->target->engine == ENGINE_REDSHIFT)
        return plan_define_side(work->plan, side, claim->table, shape, claim->before, err);
    g_autoptr(Table) cradle = table_new(claim->table->schema, side->name);
    if (!target_need_schema(work->target, cradle->schema, err) ||
        !plan_define_side(work->plan, cradle, claim->table, shape, claim->before, err))
        return false;
    plan_add(work->plan, "ALTER TABLE %s SET SCHEMA " OWN_SCHEMA, cradle->sql);
    table_move(cradle, side);
    return true;
}

static bool open_side(Work *work, Binding *binding, Error *err)
{
    const Shape *shape = work->step->shape;
    Claim claim;
    Copy *copy = NULL;
    Table *side = NULL;
    if (!names_check_columns(work->plan, shape, err) ||
        !claim_examine(work->books, work->step, &claim, err) ||
        (side = find_side(work, &copy, err)) == NULL)
        return false;
    /* A table that cannot take the copy should say so now, not hours later. */
    if (claim.first && claim.table->exists &&
        !plan_bind(work->plan, shape, claim.table, KEEP_CURRENT, binding, err))
        return false;
    int64_t now = work->task->batch->created;
    return make_side(work, &claim, side, err) &&
           plan_bind(work->plan, shape, side, KEEP_CURRENT, binding, err) &&
           work_run_plan(work, err) &&
           ((copy != NULL && now - copy->touched < HOURS) ||
            books_save_copy(work->books, work->step, now, err));
}

static bool merge_into_side(Work *work, Error *err)
{
    Copy *copy = NULL;
    Table *side = find_side(work, &copy, err);
    Binding binding;
    if (side == NULL ||
        !plan_bind(work->plan, work->step->shape, side, KEEP_CURRENT, &binding, err))
        return false;
    plan_add_key(work->plan, &binding, true);
    return work_merge(work, &binding, work->step->fresh, false, err);
}

/* Creates the table or brings it up to date. */
static bool define_table(Work *work, const Claim *claim, Binding *binding, Error *err)
{
    const Shape *shape = work->step->shape;
    Table *table = claim->table;
    if (!names_check_columns(work->plan, shape, err))
        return false;
    /* The source has enforced its foreign keys, and steps come table by table. */
    if (table->linked && work->target->may_skip_links)
        plan_add(work->plan, "SET LOCAL session_replication_role = replica");
    if (claim->foreign_rows && work->target->config->target.existing == EXISTING_REPLACE)
        plan_add(work->plan, "DELETE FROM %s", table->sql);
    if (claim->first && table->exists && work->target->engine == ENGINE_POSTGRES &&
        table->primary_key == NULL && shape->key_count > 0)
        log_warning("%s on the target has no primary key; without an index on the key, each batch "
                    "reads the whole table",
                    table->sql);
    if (!table->exists) {
        if (!target_need_schema(work->target, table->schema, err))
            return false;
        create_columns(work->plan, table, shape);
        plan_create(work->plan, table, shape, CREATE_TARGET);
    } else if (!plan_define(work->plan, table, work->step, claim->before, err)) {
        return false;
    }
    return plan_bind(work->plan, shape, table, shape->keep, binding, err);
}

static bool conclude(Work *work, const Claim *claim, Error *err)
{
    if (claim->table->linked && work->target->may_skip_links)
        plan_add(work->plan, "SET LOCAL session_replication_role TO DEFAULT");
    return work_run_plan(work, err) &&
           claim_record(work->books, work->plan, work->step, claim, err);
}

/* A `merge` or a TRUNCATE. */
static bool change_table(Work *work, Error *err)
{
    const Step *step = work->step;
    Claim claim;
    Binding binding;
    if (step->old_name != NULL &&
        (!claim_rename(work->books, work->plan, step, err) || !work_run_plan(work, err)))
        return false;
    if (!claim_examine(work->books, step, &claim, err) ||
        !define_table(work, &claim, &binding, err))
        return false;
    if (claim.first && claim.before.made)
        plan_add_key(work->plan, &binding, true);
    if (step->action == ACTION_REPLACE) {
        if ((step->shape->operations & OPERATION_TRUNCATE) != 0)
            plan_truncate(work->plan, &binding, step->at);
        return conclude(work, &claim, err);
    }
    /* The exporter cannot know of rows that came from elsewhere or outlived their deletion. */
    bool adopted = claim.first ? claim.foreign_rows : claim.entry->origin == ORIGIN_ADOPTED;
    bool fresh = step->fresh && !adopted && shape_is_mirror(step->shape);
    GHashTable *changed = work->transaction->changed;
    bool again = g_hash_table_lookup(changed, claim.entry) == work->task->batch;
    g_hash_table_insert(changed, claim.entry, (void *)work->task->batch);
    return work_merge(work, &binding, fresh, again, err) && conclude(work, &claim, err);
}

static bool move_into_place(Work *work, const Claim *claim, Table *side, Error *err)
{
    Binding binding;
    if (!target_need_schema(work->target, claim->table->schema, err))
        return false;
    plan_move(work->plan, side, claim->table, work->step->shape);
    if (!plan_bind(work->plan, work->step->shape, claim->table, KEEP_CURRENT, &binding, err))
        return false;
    plan_add_key(work->plan, &binding, true);
    plan_not_null(work->plan, &binding);
    return true;
}

static bool reload(Work *work, const Claim *claim, const Table *side, Error *err)
{
    const Step *step = work->step;
    const Shape *shape = step->shape;
    Binding binding;
    if (!define_table(work, claim, &binding, err))
        return false;
    bool rekeyed = define_key_changed(work->plan, shape, claim->before);
    bool adopting = claim->foreign_rows && work->target->config->target.existing == EXISTING_ADOPT;
    Reload kind = RELOAD_COMPARE;
    if (claim->first && !adopting)
        kind = RELOAD_EMPTY;
    else if (adopting && shape->cursor != NULL && shape->key_count > 0)
        kind = RELOAD_CATCH_UP;
    else if (shape_is_mirror(shape) && (!binding.has_extras || rekeyed || shape->key_count == 0))
        kind = RELOAD_DISCARD;
    if (step->scope != NULL)
        plan_replace_part(work->plan, &binding, side, kind,
                          checks_in_scope(work->plan, &binding, step->scope), step->at);
    else
        plan_replace(work->plan, &binding, side, kind,
                     shape->operations | (claim->first ? OPERATION_INSERT : 0), step->at);
    if (claim->before.made && (claim->first || rekeyed))
        plan_add_key(work->plan, &binding, kind != RELOAD_COMPARE);
    return true;
}

static bool replace_table(Work *work, Error *err)
{
    const Shape *shape = work->step->shape;
    Claim claim;
    Copy *copy = NULL;
    Table *side = NULL;
    if (!claim_examine(work->books, work->step, &claim, err) ||
        (side = find_side(work, &copy, err)) == NULL ||
        !plan_define_side(work->plan, side, claim.table, shape, claim.before, err))
        return false;
    /* A repair is no use to a table that needs a whole copy. */
    if (work->step->scope != NULL &&
        (claim.first || claim.entry->stale != NULL || !checks_scope_fits(work->target, work->step)))
        return copy == NULL || books_end_copy(work->books, copy, false, err);
    bool moves = work->target->engine == ENGINE_POSTGRES && !claim.table->exists &&
                 shape->keep == KEEP_CURRENT;
    return (moves ? move_into_place(work, &claim, side, err) : reload(work, &claim, side, err)) &&
           conclude(work, &claim, err) &&
           (copy == NULL || books_end_copy(work->books, copy, false, err));
}

static Work start_work(Transaction *transaction, const Task *task, Plan *plan)
{
    return (Work){.transaction = transaction,
                  .target = transaction->books->target,
                  .books = transaction->books,
                  .task = task,
                  .step = task->step,
                  .plan = plan};
}

bool steps_open_side(Transaction *transaction, const Task *task, Plan *plan, Binding *binding,
                     Error *err)
{
    Work work = start_work(transaction, task, plan);
    return open_side(&work, binding, err);
}

bool steps_apply(Transaction *transaction, const Task *task, Error *err)
{
    const Step *step = task->step;
    Books *books = transaction->books;
    if (step->action == ACTION_CHECK && task->park != NULL) {
        g_ptr_array_add(transaction->verdicts, verdict_of_failure(step, task->park));
        return true;
    }
    if (task->park != NULL)
        return books_park(books, step->shape->schema, step->shape->name, task->park, err) &&
               (step->copy == NULL || books_spoil_copy(books, step, err));

    g_autoptr(Plan) plan = plan_new(books->target->engine, books->target->folds_names);
    plan->large_values = books->target->has_large_values;
    Work work = start_work(transaction, task, plan);
    Binding binding;
    switch (step->action) {
    case ACTION_GATHER:
        return transaction->gathered ||
               (open_side(&work, &binding, err) &&
                work_load(&work, &(RowLoad){.table = binding.table, .fields = binding.columns},
                          err));
    case ACTION_MERGE:
        return step->copy != NULL ? merge_into_side(&work, err) : change_table(&work, err);
    case ACTION_REPLACE:
        return step->copy != NULL ? replace_table(&work, err) : change_table(&work, err);
    case ACTION_CHECK:
        break;
    }
    return checks_apply(books, step, transaction->is_retry, transaction->verdicts, err);
}

bool steps_finish(Transaction *transaction, Error *err)
{
    g_autofree char **names = (char **)g_hash_table_get_keys_as_array(transaction->stages, NULL);
    g_autofree char *list = g_strjoinv(", ", names);
    return *list == '\0' || target_run(transaction->books->target, err, "DROP TABLE %s", list);
}
