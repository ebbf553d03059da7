/*
 * Times are counted from the scheduler's start, and a table is due at each multiple of its `every`,
 * so that tables with the same `every` always run together.
 */
#include "exporter/modes/scheduler.h"

#include "common/base/clock.h"
#include "common/base/stop.h"
#include "exporter/modes/run.h"
#include "exporter/verify/verifier.h"

#define REQUEST_PERIOD (250 * MILLISECONDS)
/* After a failure that may pass, a table does not wait longer than this. */
#define RETRY_PERIOD (10 * SECONDS)

typedef struct {
    Export *export;
    Runner *runner;
    int64_t start;
    int64_t now;     /* when the latest run began */
    int64_t round;   /* request_count then */
    GHashTable *due; /* label -> int64_t; a table that is not there is due */
    Outcome last;
} Schedule;

static void schedule_clear(Schedule *schedule)
{
    runner_free(schedule->runner);
    g_hash_table_unref(schedule->due);
    outcome_clear(&schedule->last);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Schedule, schedule_clear)

static int64_t request_count(const Schedule *schedule)
{
    return rounds_current(schedule->export->rounds) + verifier_serial(schedule->export->verifier);
}

static bool time_has_come(const Schedule *schedule, const TablePlan *plan)
{
    const int64_t *due = g_hash_table_lookup(schedule->due, plan->label);
    return due == NULL || *due <= schedule->now;
}

static bool is_due(void *context, const TablePlan *plan)
{
    const Schedule *schedule = context;
    return time_has_come(schedule, plan) || runner_is_asked(schedule->runner, plan);
}

static int64_t next_multiple(int64_t time, int64_t period)
{
    return (time / period + 1) * period;
}

static bool run(Schedule *schedule, Source *source, Error *err)
{
    schedule->now = g_get_monotonic_time() - schedule->start;
    schedule->round = request_count(schedule);
    outcome_clear(&schedule->last);
    if (!runner_run(schedule->runner, source, is_due, schedule, &schedule->last, err))
        return false;
    for (guint i = 0; i < schedule->last.plans->len; i++) {
        const TablePlan *plan = schedule->last.plans->pdata[i];
        const Error *failure = g_hash_table_lookup(schedule->last.failures, plan->label);
        int64_t due = next_multiple(schedule->now, plan->table->rule.every);
        if (failure != NULL && failure->kind == ERROR_TRANSIENT)
            due = MIN(due, g_get_monotonic_time() - schedule->start + RETRY_PERIOD);
        else if (!time_has_come(schedule, plan))
            continue;
        g_hash_table_insert(schedule->due, g_strdup(plan->label), g_memdup2(&due, sizeof due));
    }
    return true;
}

/* With no table yet, the next run only looks whether one has appeared. INT64_MAX if none can. */
static int64_t next_run(const Schedule *schedule, bool cdc_by_default)
{
    const GPtrArray *plans = schedule->last.plans, *entries = schedule->export->config->tables;
    int64_t next = INT64_MAX;
    for (guint i = 0; i < plans->len; i++) {
        const TablePlan *plan = plans->pdata[i];
        next = MIN(next, *(const int64_t *)g_hash_table_lookup(schedule->due, plan->label));
    }
    for (guint i = 0; plans->len == 0 && i < entries->len; i++) {
        const TableRule *rule = &((const TableEntry *)entries->pdata[i])->rule;
        if (rule->mode == MODE_DEFAULT ? !cdc_by_default : rule->mode != MODE_CDC)
            next = MIN(next, next_multiple(schedule->now, rule->every));
    }
    return next;
}

static bool has_new_request(Schedule *schedule)
{
    int64_t round = request_count(schedule);
    bool is_new = round != schedule->round;
    schedule->round = round;
    for (guint i = 0; is_new && i < schedule->last.plans->len; i++)
        if (runner_is_asked(schedule->runner, schedule->last.plans->pdata[i]))
            return true;
    return false;
}

static bool wait_until(Schedule *schedule, int64_t time, Error *err)
{
    while (!has_new_request(schedule)) {
        int64_t left = time - (g_get_monotonic_time() - schedule->start);
        if (!stop_sleep(CLAMP(left, 0, REQUEST_PERIOD), err))
            return false;
        if (left <= REQUEST_PERIOD)
            break;
    }
    return true;
}

/* The gravest failure decides: one that may pass has the whole run tried again. */
static bool conclude(const Outcome *outcome, Error *err)
{
    guint count = g_hash_table_size(outcome->failures);
    ErrorKind kind = ERROR_USAGE;
    GHashTableIter failures;
    g_hash_table_iter_init(&failures, outcome->failures);
    for (void *failure; g_hash_table_iter_next(&failures, NULL, &failure);)
        if (kind != ERROR_TRANSIENT && ((const Error *)failure)->kind != ERROR_USAGE)
            kind = ((const Error *)failure)->kind;
    return count == 0 || error_set(err, kind, "%u of %u scheduled tables could not be exported",
                                   count, outcome->plans->len);
}

static bool run_after_sql(Source *source, Error *err)
{
    return source->ops->run_hook(source, "after_sql", source->config->source.database.after_sql,
                                 err);
}

/* A new connection each time, because a warehouse ends those that have long been idle. */
static bool run_again(Schedule *schedule, Error *err)
{
    const Config *config = schedule->export->config;
    g_autoptr(Source) source = source_open(config, err);
    return source != NULL &&
           source->ops->run_hook(source, "before_sql", config->source.database.before_sql, err) &&
           run(schedule, source, err) && run_after_sql(source, err);
}

bool scheduler_run(Export *export, Source *source, Error *err)
{
    g_auto(Schedule) schedule = {
        .export = export,
        .runner = runner_new(export, err),
        .start = g_get_monotonic_time(),
        .due = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    if (schedule.runner == NULL || !run(&schedule, source, err))
        return false;
    if (export->once)
        return conclude(&schedule.last, err);

    bool cdc_by_default = source->kind == SOURCE_POSTGRES;
    if (next_run(&schedule, cdc_by_default) != INT64_MAX && !run_after_sql(source, err))
        return false;
    for (int64_t next; (next = next_run(&schedule, cdc_by_default)) != INT64_MAX;)
        if (!wait_until(&schedule, next, err) || !run_again(&schedule, err))
            return false;
    return true;
}
