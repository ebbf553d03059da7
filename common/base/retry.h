/* Jittered exponential backoff for faults that may pass. A Retry belongs to one thread. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

#define RETRY_FOREVER INT64_MAX

/* Start from {0}; reset to {0} after a success. */
typedef struct {
    unsigned attempts;
    int64_t first_failure;
} Retry;

/* How long any one operation keeps trying, in microseconds. Call before threads start. */
void retry_set_patience(int64_t microseconds);
/* Hears of each retry, on the thread that makes it. Call before threads start. */
void retry_set_observer(void (*observe)(const Retry *retry, const Error *fault));
/* From now on the calling thread tries nothing twice. */
void retry_never_on_this_thread(void);

/*
 * Call after a failure. Logs it, waits and returns true if `err` is transient and patience remains.
 * Otherwise returns false, with `err` as it was or, on a signal, ERROR_STOPPED.
 */
bool retry_wait(Retry *retry, Error *err);
