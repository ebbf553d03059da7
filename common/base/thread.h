/* Threads are pthreads, because ThreadSanitizer cannot see GLib's locks. */
#pragma once

#include <pthread.h>
#include <stdint.h>

static inline void mutex_release(pthread_mutex_t **held)
{
    pthread_mutex_unlock(*held);
}

static inline pthread_mutex_t *mutex_acquire(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

/* Holds the mutex until the end of the scope. */
#define LOCKED(mutex)                                                                              \
    __attribute__((cleanup(mutex_release), unused)) pthread_mutex_t *held_ = mutex_acquire(mutex)

/* Aborts if the system has no thread to give, as allocation does without memory. */
pthread_t thread_start(const char *name, void *(*run)(void *), void *argument);
/* Waits for a signal, or at most this long. */
void cond_wait_for(pthread_cond_t *cond, pthread_mutex_t *mutex, int64_t microseconds);
