/* Runs numbered jobs on a few threads. */
#pragma once

#include "common/base/error.h"

/* `worker` is below the number of workers; worker 0 is the calling thread. */
typedef bool ParallelJob(void *context, size_t worker, size_t job, Error *err);

/*
 * Jobs begin in order, and none begins after a failure. Gives the error, and in `*failed` the
 * number, of the lowest job that failed; all before it have succeeded.
 */
bool parallel_run(size_t jobs, size_t workers, ParallelJob *run, void *context, size_t *failed,
                  Error *err);
