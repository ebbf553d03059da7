#include "common/base/retry.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/stop.h"

#include <sys/random.h>

#define FIRST_WAIT (50 * MILLISECONDS)
#define LONGEST_WAIT (20 * SECONDS)

static int64_t patience = 5 * SECONDS;
static void (*observer)(const Retry *retry, const Error *fault);
static _Thread_local bool never;

void retry_set_observer(void (*observe)(const Retry *retry, const Error *fault))
{
    observer = observe;
}

void retry_never_on_this_thread(void)
{
    never = true;
}

void retry_set_patience(int64_t microseconds)
{
    patience = microseconds;
}

static int64_t jittered_wait(unsigned attempts)
{
    int64_t ceiling = MIN(FIRST_WAIT << MIN(attempts, 16U), LONGEST_WAIT);
    uint32_t noise = 0;
    if (getentropy(&noise, sizeof noise) != 0)
        return ceiling;
    return ceiling / 2 + noise % (ceiling / 2);
}

bool retry_wait(Retry *retry, Error *err)
{
    if (err->kind != ERROR_TRANSIENT || never)
        return false;
    int64_t now = g_get_monotonic_time();
    if (retry->attempts == 0)
        retry->first_failure = now;
    if (now - retry->first_failure >= patience)
        return false;

    int64_t wait = jittered_wait(retry->attempts++);
    wait = MIN(wait, patience - (now - retry->first_failure));
    if (observer != NULL)
        observer(retry, err);
    log_warning("%s; trying again in %.1f s", err->message, (double)wait / SECONDS);
    return stop_sleep(wait, err);
}
