/* `run`: applies batches as they come, on the clock, or once. */
#include "importer/commands/commands.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/stop.h"
#include "common/report/status.h"
#include "importer/receive/backlog.h"
#include "importer/receive/doorbell.h"
#include "importer/receive/receiver.h"
#include "importer/verify/verdict.h"

static gboolean once;
static char *wait_text;
static int64_t patience = -1;   /* --wait */
static int64_t began, deadline; /* by the calendar, and monotonic */

static bool follow(Receiver *receiver, Doorbell *doorbell, Error *err)
{
    for (;;) {
        bool worked = false;
        if (!receiver_catch_up(receiver, INT64_MAX, &worked, err) ||
            !doorbell_answer(doorbell, worked, err) || !doorbell_wait(doorbell, HOURS, err))
            return false;
    }
}

/* What is published meanwhile is left, or this might never end. */
static bool apply_published(const Invocation *call, Receiver *receiver, Doorbell *doorbell,
                            bool *worked, Error *err)
{
    int64_t goal = 0;
    return backlog_newest(call->store, &goal, err) &&
           receiver_catch_up(receiver, goal, worked, err) &&
           doorbell_answer(doorbell, *worked, err) &&
           doorbell_drain(doorbell, receiver_position(receiver), err);
}

static bool follow_the_clock(const Invocation *call, Receiver *receiver, Doorbell *doorbell,
                             Error *err)
{
    int64_t period = call->config->target.apply_every;
    for (;;) {
        bool worked = false;
        if (!apply_published(call, receiver, doorbell, &worked, err))
            return false;
        receiver_disconnect(receiver);
        if (!stop_sleep(period - g_get_real_time() % period, err))
            return false;
    }
}

/* An export that finds no change publishes no batch, but says that it has ended well. */
static bool find_quiet_export(Store *store, int64_t applied, bool *found, Error *err)
{
    g_autofree char *key = status_key(SIDE_EXPORT, NULL);
    g_autoptr(Status) export = NULL;
    if (!status_fetch(store, key, &export, err))
        return err->kind == ERROR_DECISION || err->kind == ERROR_FAILED;
    *found = export != NULL && export->state == RUN_STOPPED && export->written > began &&
             export->caught_up >= export->started && export->batch <= applied;
    if (*found)
        log_info("the export has ended, and found no change");
    return true;
}

/* With --wait, a copy that has begun to arrive is waited for as long as it keeps coming. */
static bool run_once(const Invocation *call, Receiver *receiver, Doorbell *doorbell, Error *err)
{
    for (;;) {
        bool worked = false;
        if (!apply_published(call, receiver, doorbell, &worked, err))
            return false;
        bool arrived = report_batches_done() > 0;
        if (patience < 0 || (arrived && !receiver_is_copying(receiver)))
            return true;
        bool quiet = false;
        if (!arrived && !find_quiet_export(call->store, receiver_position(receiver), &quiet, err))
            return false;
        if (quiet)
            return true;
        if (worked)
            deadline = g_get_monotonic_time() + patience;
        int64_t left = deadline - g_get_monotonic_time();
        if (left <= 0) {
            error_set(err, ERROR_FAILED,
                      arrived ? "the rest of a copy did not arrive within %s"
                              : "no batch arrived within %s",
                      wait_text);
            return error_hint(err, "See whether the exporter has run: `redferry-import status`.");
        }
        if (!doorbell_wait(doorbell, left, err))
            return false;
    }
}

static bool run_session(const Invocation *call, Error *err)
{
    g_autoptr(Doorbell) doorbell = doorbell_open(call->config, err);
    g_autoptr(Receiver) receiver =
        doorbell == NULL ? NULL : receiver_open(call->config, call->store, once, err);
    if (receiver == NULL)
        return false;
    report_ready();
    if (once)
        return run_once(call, receiver, doorbell, err) && verdicts_conclude(err);
    return call->config->target.apply_every > 0 ? follow_the_clock(call, receiver, doorbell, err)
                                                : follow(receiver, doorbell, err);
}

static bool run(const Invocation *call, Error *err)
{
    if (wait_text != NULL && !once) {
        error_set(err, ERROR_USAGE, "--wait goes with --once");
        return error_hint(err, "Without --once, `run` waits for ever.");
    }
    if (!cli_duration("--wait", wait_text, &patience, err))
        return false;
    began = g_get_real_time();
    deadline = g_get_monotonic_time() + patience;
    return cli_run_sessions(call, once, run_session, err);
}

static const GOptionEntry options[] = {
    {"once", 0, 0, G_OPTION_ARG_NONE, &once, "Apply all that is published, and exit", NULL},
    {"wait", 0, 0, G_OPTION_ARG_STRING, &wait_text,
     "With --once, wait this long for a batch, and fail if none arrives", "DURATION"},
    {0},
};

const Command run_command = {
    .name = "run",
    .summary = "Apply batches to the target",
    .options = options,
    .run = run,
};
