#include "importer/apply/applier.h"

#include "common/base/clock.h"
#include "common/db/redshift_auth.h"
#include "importer/apply/claim.h"
#include "importer/apply/fuse.h"
#include "importer/apply/gather.h"
#include "importer/apply/progress.h"
#include "importer/apply/validate.h"

#include <inttypes.h>

/* An exporter may abandon a copy without a word. */
#define COPY_LIFETIME (HOURS * 24 * 7)

Applier *applier_open(const Config *config, Store *store, TargetMode mode, Error *err)
{
    g_autoptr(Applier) applier = g_new0(Applier, 1);
    applier->helpers = g_ptr_array_new_with_free_func((GDestroyNotify)target_free);
    applier->target = target_connect(config, store, mode, err);
    if (applier->target == NULL ||
        (applier->target->engine == ENGINE_REDSHIFT && !redshift_reaches(store, "target", err)) ||
        (applier->books = books_open(applier->target, err)) == NULL)
        return NULL;
    return g_steal_pointer(&applier);
}

void applier_free(Applier *applier)
{
    if (applier == NULL)
        return;
    g_ptr_array_unref(applier->helpers);
    books_free(applier->books);
    target_free(applier->target);
    g_free(applier);
}

/* `request` NULL stands for any. */
static bool has_base(const GPtrArray *batches, const char *request)
{
    for (guint i = 0; i < batches->len; i++) {
        const char *const *recovers =
            (const char *const *)((const Batch *)batches->pdata[i])->recovers;
        if (recovers != NULL && (request == NULL || g_strv_contains(recovers, request)))
            return true;
    }
    return false;
}

/* Drops the side tables of copies that will never land. */
static bool sweep_copies(Books *books, const GPtrArray *batches, const GArray *tasks, Error *err)
{
    g_autoptr(GHashTable) newest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (guint i = 0; i < tasks->len; i++) {
        const Step *step = g_array_index(tasks, Task, i).step;
        if (step->copy != NULL)
            g_hash_table_insert(newest, books_source(step->shape->schema, step->shape->name),
                                books_side(books, step));
    }
    bool base = has_base(batches, NULL);
    int64_t now = ((const Batch *)batches->pdata[batches->len - 1])->created;
    g_autoptr(GList) copies = g_hash_table_get_values(books->copies);
    for (const GList *item = copies; item != NULL; item = item->next) {
        Copy *copy = item->data;
        const char *side = g_hash_table_lookup(newest, copy->source);
        bool superseded = side == NULL ? base : strcmp(side, copy->side) != 0;
        bool expired = side == NULL && now - copy->touched > COPY_LIFETIME;
        /* Steps of a spoiled copy may yet come, until one that is not spoiled has landed. */
        const Entry *entry = g_hash_table_lookup(books->entries, copy->source);
        bool ends = copy->spoiled ? superseded && (entry == NULL || entry->stale == NULL)
                                  : superseded || expired;
        if (ends && !books_end_copy(books, copy, !superseded, err))
            return false;
    }
    return true;
}

static Prefetch *prefetch_merges(Store *store, const GArray *tasks)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    for (guint i = 0; i < tasks->len; i++) {
        const Task *task = &g_array_index(tasks, Task, i);
        if (task->park == NULL && task->step->action == ACTION_MERGE)
            g_ptr_array_extend(files, task->step->files, NULL, NULL);
    }
    return prefetch_new(store, files);
}

typedef struct {
    const GPtrArray *batches;
    GArray *tasks;
    Transaction transaction;
    const Task *failed;
    Fusion *fusion;
} Attempt;

static void attempt_clear(Attempt *attempt)
{
    transaction_clear(&attempt->transaction);
    fusion_free(attempt->fusion);
    g_array_unref(attempt->tasks);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Attempt, attempt_clear)

/* PostgreSQL's files are verified as they are read. */
static bool prepare(Applier *applier, Attempt *attempt, Error *err)
{
    Target *target = applier->target;
    bool postgres = target->engine == ENGINE_POSTGRES;
    bool gathers = postgres && target->mode == TARGET_WRITE;
    if (gathers) {
        /* Asking again is cheap here, and the user may have altered a table. */
        target_forget_tables(target);
        attempt->transaction.prefetch = prefetch_merges(target->store, attempt->tasks);
        attempt->transaction.gathered = true;
    }
    for (guint i = 0; i < attempt->tasks->len; i++)
        claim_expect(applier->books, g_array_index(attempt->tasks, Task, i).step);
    progress_begin(applier->books, attempt->tasks);
    return validate_tasks(target->store, attempt->tasks, !postgres, &attempt->failed, err) &&
           (!gathers ||
            gather_tasks(applier->books, applier->helpers, attempt->tasks, &attempt->failed, err));
}

static bool attempt_batches(Applier *applier, Attempt *attempt, Error *err)
{
    Books *books = applier->books;
    if (!prepare(applier, attempt, err))
        return false;
    /* A failure is tried again step by step, to find the batch that it belongs to. */
    Target *target = applier->target;
    bool fuses = target->engine == ENGINE_REDSHIFT && target->mode == TARGET_WRITE &&
                 !attempt->transaction.is_retry;
    if ((fuses && (attempt->fusion = fusion_new(target->store, attempt->tasks, err)) == NULL) ||
        !books_begin(books, err))
        return false;
    const GArray *tasks = fuses ? fusion_tasks(attempt->fusion) : attempt->tasks;
    for (guint i = 0; i < tasks->len; i++) {
        attempt->failed = &g_array_index(tasks, Task, i);
        if (!steps_apply(&attempt->transaction, attempt->failed, err))
            return false;
    }
    attempt->failed = NULL;
    const GPtrArray *batches = attempt->batches;
    if (has_base(batches, books->ledger.recovery))
        *books->ledger.recovery = '\0';
    if (!steps_finish(&attempt->transaction, err) ||
        !sweep_copies(books, batches, attempt->tasks, err) ||
        !books_commit(books, batches->pdata[batches->len - 1], err))
        return false;
    if (applier->target->mode == TARGET_WRITE)
        progress_commit(batches, attempt->tasks, &attempt->transaction);
    return true;
}

/* Whether the failure is one table's own, and not the store's or the whole target's. */
static bool is_table_error(const Error *err)
{
    if (err->kind == ERROR_DECISION || err->kind == ERROR_USAGE)
        return !error_has_code(err, DAMAGE_CODE);
    return err->kind == ERROR_FAILED && strlen(err->code) == 5 &&
           !g_str_has_prefix(err->code, "XX");
}

bool applier_describe_failure(const Task *task, Error *err)
{
    if (task == NULL)
        return false;
    g_autofree char *label = shape_label(task->step->shape);
    if (error_has_code(err, DAMAGE_CODE))
        error_hint(err, "Put the object back as it was, or run `redferry-import recover --yes` to "
                        "have the table copied again.");
    else if (error_has_code(err, "2BP01") ||
             (error_has_code(err, "0A000") && strstr(err->message, "view") != NULL))
        error_hint(err,
                   "A view stands in the way of a column's new type. Drop the view, run again, and "
                   "then make the view anew; on Redshift, best WITH NO SCHEMA BINDING.");
    else if (*err->hint == '\0' && is_table_error(err))
        error_hint(err, "Mend the table on the target and run again. To let the other tables "
                        "flow meanwhile, set target.on_table_error = \"park\".");
    return error_context(err, "cannot apply batch %" PRId64 " to table %s", task->batch->number,
                         label);
}

/* Redshift's plain way to compare JSON or binary fails on large values, with no code of its own. */
static bool may_have_large_values(const Target *target, const Shape *shape, const Error *err)
{
    bool bulky = false;
    for (size_t i = 0; i < shape->column_count; i++) {
        TypeKind kind = column_target_type(&shape->columns[i])->kind;
        bulky |= kind == TYPE_JSON || kind == TYPE_BINARY;
    }
    return bulky && target->engine == ENGINE_REDSHIFT && err->kind == ERROR_FAILED;
}

/* What is tried next, after a failure. */
typedef struct {
    GPtrArray *batches;
    GArray *setbacks;
    bool looked_again;
} Course;

/* A failure is tried again statement by statement, to find the step that it belongs to. */
static bool defers(const Target *target, const Course *course)
{
    return target->engine == ENGINE_POSTGRES && target->mode == TARGET_WRITE &&
           !course->looked_again;
}

/* False if there is nothing more to try. */
static bool change_course(Applier *applier, Course *course, const Attempt *attempt, Error *err)
{
    const Task *task = attempt->failed;
    const char *outside = attempt->transaction.outside;
    if (outside != NULL && attempt->transaction.outside_asks)
        return target_ask_ahead(applier->target, outside, err);
    if (outside != NULL)
        return target_execute(applier->target, outside, NULL, err) ||
               applier_describe_failure(task, err);
    if (error_has_code(err, "53200") && strstr(err->hint, "max_locks_per_transaction") != NULL) {
        g_ptr_array_set_size(course->batches, (int)course->batches->len / 2);
        err->kind = ERROR_FAILED;
        return course->batches->len > 0 ||
               error_context(err, "one batch changes more tables than the target can lock");
    }
    /* A twin has just made the same side table. */
    if (task != NULL && task->step->action == ACTION_GATHER && error_has_code(err, "42P07"))
        err->kind = ERROR_TRANSIENT;
    Target *target = applier->target;
    if (err->kind == ERROR_TRANSIENT)
        return false;
    if (task == NULL) {
        bool deferred = defers(target, course);
        course->looked_again = true;
        return deferred;
    }
    if (!target->has_large_values && may_have_large_values(target, task->step->shape, err)) {
        target->has_large_values = true;
        return true;
    }
    /* What was known of the tables may have been out of date. */
    if (!course->looked_again) {
        course->looked_again = true;
        return true;
    }
    bool parks =
        applier->target->config->target.on_table_error == TABLE_ERROR_PARK && is_table_error(err);
    if (task->park == NULL && (parks || task->step->action == ACTION_CHECK)) {
        Setback setback = {.batch = task->batch->number, .step = task->place};
        g_strlcpy(setback.why, err->message, sizeof setback.why);
        g_array_append_val(course->setbacks, setback);
        return true;
    }
    guint sound = 0;
    g_ptr_array_find(course->batches, task->batch, &sound);
    g_ptr_array_set_size(course->batches, (int)sound);
    return sound > 0 || applier_describe_failure(task, err);
}

/* Rolls back and reads the books again. If that fails, `err` says what to do next. */
static bool start_over(Applier *applier, Error *err)
{
    if (err->kind == ERROR_STOPPED)
        return false;
    if (!target_rollback(applier->target)) {
        err->kind = ERROR_TRANSIENT;
        return false;
    }
    return books_read(applier->books, err);
}

bool applier_apply(Applier *applier, const GPtrArray *batches, guint *applied, Error *err)
{
    Books *books = applier->books;
    Ledger start = books->ledger;
    g_autoptr(GPtrArray) tried = g_ptr_array_new();
    g_ptr_array_extend(tried, (GPtrArray *)batches, NULL, NULL);
    g_autoptr(GArray) setbacks = g_array_new(false, false, sizeof(Setback));
    Course course = {.batches = tried, .setbacks = setbacks};
    for (*applied = 0;;) {
        g_auto(Attempt) attempt = {.batches = tried,
                                   .tasks = schedule_tasks(books, tried, setbacks),
                                   .transaction = transaction_start(books)};
        attempt.transaction.is_retry = course.looked_again;
        applier->target->defers = defers(applier->target, &course);
        bool done = attempt_batches(applier, &attempt, err);
        applier->target->defers = false;
        if (done) {
            *applied = tried->len;
            return true;
        }
        if (applier->target->mode != TARGET_WRITE)
            return applier_describe_failure(attempt.failed, err);
        if (!start_over(applier, err))
            return false;
        /* Any failure may be only the sign of a twin that was quicker. */
        if (!ledger_equal(&books->ledger, &start))
            return true;
        if (!change_course(applier, &course, &attempt, err))
            return false;
    }
}
