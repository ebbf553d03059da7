/* The process-wide request to stop, made by SIGTERM or SIGINT. Safe from any thread. */
#pragma once

#include "common/base/error.h"

#include <stdint.h>

/* Also ignores SIGPIPE. A second signal ends the process at once. */
void stop_install_handlers(void);
bool stop_requested(void);
/* Ends every thread's waits as a signal would, but only until stop_resume. */
void stop_interrupt(void);
void stop_resume(void);
/* Becomes readable, and stays so, once a stop is requested; for poll(). */
int stop_fd(void);
/* Sleeps, or fails with ERROR_STOPPED as soon as a stop is requested. */
bool stop_sleep(int64_t microseconds, Error *err);
