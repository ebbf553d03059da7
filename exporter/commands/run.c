/* `run`: one session after another, each starting from what the store holds. */
#include "exporter/commands/commands.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/stop.h"
#include "common/base/thread.h"
#include "common/report/report.h"
#include "exporter/follow/follower.h"
#include "exporter/modes/scheduler.h"
#include "exporter/publish/rounds.h"
#include "exporter/sources/odbc/odbc.h"
#include "exporter/tables/privacy.h"
#include "exporter/verify/verifier.h"

#define REQUEST_PERIOD (5 * SECONDS)

static gboolean once;

typedef struct {
    Export export;
    Source *source;
    Origin *origin;
    Follower *follower;
} Run;

typedef struct {
    Run *run;
    bool (*work)(Run *run, Error *err);
    pthread_t thread;
    bool succeeded;
    Error failure;
} Part;

static void run_clear(Run *run)
{
    follower_free(run->follower);
    verifier_free(run->export.verifier);
    privacy_free(run->export.privacy);
    rounds_free(run->export.rounds);
    publisher_free(run->export.publisher);
    origin_free(run->origin);
    source_free(run->source);
}

/* A slot that an earlier run made is followed even with no table, or it would hold the log. */
static bool find_origin(Run *run, const GPtrArray *plans, Error *err)
{
    const Export *export = &run->export;
    bool is_postgres = run->source->kind == SOURCE_POSTGRES;
    if (!is_postgres || !plans_have_mode(plans, MODE_CDC)) {
        run->origin = origin_read(export->config, export->store, err);
        if (run->origin == NULL || !is_postgres ||
            !cJSON_IsObject(json_get(run->origin->state, FOLLOWER_SECTION)))
            return run->origin != NULL;
        g_clear_pointer(&run->origin, origin_free);
    }
    return (run->follower = follower_claim(export->config, export->once, err)) != NULL &&
           (run->origin = origin_read(export->config, export->store, err)) != NULL;
}

/* Once the pipeline has started, one table's problem no longer holds up the others. */
static bool check_tables(Run *run, const GPtrArray *plans, Error *err)
{
    g_autoptr(GPtrArray) labels = g_ptr_array_new();
    for (guint i = 0; i < plans->len; i++)
        g_ptr_array_add(labels, ((const TablePlan *)plans->pdata[i])->label);
    report_roll_call(labels);

    Refusals refusals = {0};
    const cJSON *earlier = json_get(run->origin->state, ENTRIES_SECTION);
    publisher_note(run->export.publisher, ENTRIES_SECTION,
                   entries_check(run->source, plans, earlier, refusals_log, &refusals));
    for (guint i = 0; run->origin->number == 0 && i < plans->len; i++) {
        const TablePlan *plan = plans->pdata[i];
        if (plan->problem != NULL)
            refusals_log(&refusals, plan->problem);
    }
    return refusals_conclude(&refusals, err);
}

static bool open_run(Run *run, Error *err)
{
    Export *export = &run->export;
    const Config *config = export->config;
    Source *source = run->source = source_open(config, err);
    if (source == NULL ||
        !source->ops->run_hook(source, "before_sql", config->source.database.before_sql, err))
        return false;
    g_autoptr(GPtrArray) tables = source->ops->describe(source, err);
    g_autoptr(GPtrArray) plans = tables == NULL ? NULL : export_plan(source, tables);
    if (plans == NULL || !find_origin(run, plans, err))
        return false;
    export->origin = run->origin;
    if ((export->publisher = publisher_new(config, export->store, run->origin, err)) == NULL)
        return false;
    export->rounds = rounds_new(export);
    export->verifier = verifier_new(export);
    export->privacy = privacy_new(export);
    return check_tables(run, plans, err) && rounds_take_requests(export->rounds, err) &&
           (run->follower == NULL || follower_prepare(run->follower, export, err));
}

static bool follow(Run *run, Error *err)
{
    if (run->follower != NULL)
        return follower_run(run->follower, err);
    if (run->source->kind == SOURCE_ODBC)
        return odbc_follow(&run->export, err);
    return once || run->source->kind != SOURCE_POSTGRES || follower_await_tables(&run->export, err);
}

static bool schedule(Run *run, Error *err)
{
    return scheduler_run(&run->export, run->source, err);
}

static bool take_requests(Run *run, Error *err)
{
    int64_t period = CLAMP(run->export.config->batch.interval, SECONDS / 2, REQUEST_PERIOD);
    while (!once)
        if (!stop_sleep(period, err) || !rounds_take_requests(run->export.rounds, err))
            return false;
    return true;
}

static void *run_part(void *argument)
{
    Part *part = argument;
    part->succeeded = part->work(part->run, &part->failure);
    /* With --once, a table that cannot be exported does not cut the other part short. */
    if (!part->succeeded && !(once && part->failure.kind == ERROR_USAGE))
        stop_interrupt();
    return NULL;
}

static bool run_parts(Run *run, Error *err)
{
    Part parts[] = {{run, .work = follow}, {run, .work = schedule}, {run, .work = take_requests}};
    for (Part *part = parts; part < parts + G_N_ELEMENTS(parts); part++)
        part->thread = thread_start("export", run_part, part);
    report_ready();
    bool succeeded = true;
    for (Part *part = parts; part < parts + G_N_ELEMENTS(parts); part++) {
        pthread_join(part->thread, NULL);
        if (!part->succeeded && (succeeded || err->kind == ERROR_STOPPED))
            *err = part->failure;
        succeeded &= part->succeeded;
    }
    return succeeded;
}

static bool run_session(const Invocation *call, Error *err)
{
    Run run = {.export = {.config = call->config, .store = call->store, .once = once}};
    bool succeeded = open_run(&run, err) && run_parts(&run, err) &&
                     run.source->ops->run_hook(run.source, "after_sql",
                                               call->config->source.database.after_sql, err);
    if (!succeeded && err->kind == ERROR_STOPPED && run.export.publisher != NULL)
        publisher_healthy(run.export.publisher, err);
    if (!succeeded)
        stop_interrupt();
    run_clear(&run);
    stop_resume();
    return succeeded;
}

static bool run_sessions(const Invocation *call, Error *err)
{
    while (!run_session(call, err))
        if (!error_has_code(err, NEW_SESSION))
            return false;
    return true;
}

static bool run(const Invocation *call, Error *err)
{
    return cli_run_sessions(call, once, run_sessions, err);
}

static const GOptionEntry options[] = {
    {"once", 0, 0, G_OPTION_ARG_NONE, &once, "Publish all that was committed before now, and exit",
     NULL},
    {0},
};

const Command run_command = {
    .name = "run",
    .summary = "Copy the tables to the store, then follow their changes",
    .options = options,
    .run = run,
};
