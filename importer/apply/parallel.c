#include "importer/apply/parallel.h"

#include "common/base/thread.h"

typedef struct {
    ParallelJob *run;
    void *context;
    pthread_mutex_t lock;
    size_t next, failed; /* `failed` is the number of jobs while none has */
    Error *err;
} Work;

typedef struct {
    Work *work;
    size_t number;
    pthread_t thread;
} Worker;

static bool take_job(Work *work, size_t *job)
{
    LOCKED(&work->lock);
    *job = work->next++;
    return *job < work->failed;
}

static void *work_on(void *argument)
{
    const Worker *worker = argument;
    Work *work = worker->work;
    Error err = {0};
    for (size_t job; take_job(work, &job);) {
        if (work->run(work->context, worker->number, job, &err))
            continue;
        LOCKED(&work->lock);
        if (job < work->failed) {
            work->failed = job;
            *work->err = err;
        }
    }
    return NULL;
}

bool parallel_run(size_t jobs, size_t workers, ParallelJob *run, void *context, size_t *failed,
                  Error *err)
{
    Work work = {.run = run,
                 .context = context,
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .failed = jobs,
                 .err = err};
    workers = MAX(MIN(workers, jobs), 1);
    g_autofree Worker *team = g_new(Worker, workers);
    for (size_t i = 0; i < workers; i++) {
        team[i] = (Worker){.work = &work, .number = i};
        if (i > 0)
            team[i].thread = thread_start("worker", work_on, &team[i]);
    }
    work_on(&team[0]);
    for (size_t i = 1; i < workers; i++)
        pthread_join(team[i].thread, NULL);
    *failed = work.failed;
    return work.failed == jobs;
}
