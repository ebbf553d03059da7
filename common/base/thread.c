#include "common/base/thread.h"

#include "common/base/clock.h"

#include <stdlib.h>
#include <time.h>

pthread_t thread_start(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, argument) != 0)
        abort();
    pthread_setname_np(thread, name);
    return thread;
}

void cond_wait_for(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t microseconds)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t end = now.tv_sec * SECONDS + now.tv_nsec / 1000 + microseconds;
    struct timespec deadline = {.tv_sec = end / SECONDS, .tv_nsec = end % SECONDS * 1000};
    pthread_cond_clockwait(cond, mutex, CLOCK_MONOTONIC, &deadline);
}
