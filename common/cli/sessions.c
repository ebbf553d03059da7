/* The frame of `run`. */
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/retry.h"
#include "common/cli/cli.h"
#include "common/report/report.h"

#define ONCE_PATIENCE (30 * SECONDS)
#define ONCE_SESSIONS 6

/* A session that got some work done, or ran longer than any one fault is retried, starts afresh. */
static bool run_until_lasting_failure(const Invocation *call, bool once, Session *session,
                                      Error *err)
{
    Retry retry = {0};
    for (;;) {
        int64_t began = g_get_monotonic_time();
        int64_t batches = report_batches_done();
        if (session(call, err))
            return true;
        if (err->kind != ERROR_TRANSIENT)
            return false;
        int64_t lasted = g_get_monotonic_time() - began;
        if (report_batches_done() > batches || (!once && lasted > MINUTES))
            retry = (Retry){0};
        else if (once && (lasted >= ONCE_PATIENCE || retry.attempts + 1 >= ONCE_SESSIONS))
            return false;
        report_fault(err);
        if (!retry_wait(&retry, err))
            return false;
    }
}

bool cli_run_sessions(const Invocation *call, bool once, Session *session, Error *err)
{
    retry_set_patience(once ? ONCE_PATIENCE : RETRY_FOREVER);
    if (!report_start(call->config, call->side, call->store, once, err))
        return false;
    if (!once)
        log_info("%s %s is starting pipeline %s", cli_program(call->side), REDFERRY_VERSION,
                 call->config->pipeline);
    bool done = run_until_lasting_failure(call, once, session, err);
    bool stopped = !done && err->kind == ERROR_STOPPED;
    report_finish(done || stopped ? NULL : err);
    if (stopped)
        log_failure(LOG_INFO, err);
    return done || stopped;
}
