#include "exporter/tables/copier.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/thread.h"
#include "common/report/report.h"
#include "exporter/tables/stage.h"

#define PIECE_ATTEMPTS 3
#define WATCH_PERIOD (500 * MILLISECONDS)

typedef struct {
    TablePlan *plan;
    char *id;
    Scope *scope;
    CopyProgress progress;
    Error failure;
    bool begun;
    GPtrArray *pieces; /* NULL until it is split */
    guint next_piece, done_pieces;
} Copy;

struct Copier {
    Export *export;
    Source *source;
    Copy *copies;
    size_t count;
    pthread_t *threads;
    size_t thread_count;
    pthread_mutex_t lock; /* guards the copies' progress, and all below */
    pthread_cond_t changed;
    size_t first_open; /* no earlier copy has work to give */
    size_t workers;    /* that have not ended */
};

typedef struct {
    Copier *copier;
    Source *joined;
} Worker;

/* A copy that has no pieces yet is to be split. */
typedef struct {
    Copy *copy;
    const void *piece;
    bool splits;
} Task;

static bool find_task(Copier *copier, Task *task, bool *more_to_come)
{
    for (size_t i = copier->first_open; i < copier->count; i++) {
        Copy *copy = &copier->copies[i];
        bool running = copy->progress == COPY_RUNNING;
        if (running && !copy->begun) {
            copy->begun = true;
            *task = (Task){.copy = copy, .splits = true};
            return true;
        }
        if (running && copy->pieces != NULL && copy->next_piece < copy->pieces->len) {
            *task = (Task){.copy = copy, .piece = copy->pieces->pdata[copy->next_piece++]};
            return true;
        }
        *more_to_come |= running && copy->pieces == NULL;
        if (!*more_to_come)
            copier->first_open = i + 1;
    }
    return false;
}

static bool next_task(Copier *copier, Task *task)
{
    LOCKED(&copier->lock);
    for (;;) {
        bool more_to_come = false;
        if (find_task(copier, task, &more_to_come))
            return true;
        if (!more_to_come)
            break;
        pthread_cond_wait(&copier->changed, &copier->lock);
    }
    return false;
}

static bool split(Copier *copier, Source *source, Copy *copy, Error *err)
{
    GPtrArray *pieces = source->ops->split == NULL
                            ? g_ptr_array_new()
                            : source->ops->split(source, copy->plan->table, err);
    if (pieces == NULL)
        return false;
    if (pieces->len == 0)
        g_ptr_array_add(pieces, NULL);
    report_copy_begun(copy->plan->label, copy->plan->table->rows);
    LOCKED(&copier->lock);
    copy->pieces = pieces;
    pthread_cond_broadcast(&copier->changed);
    return true;
}

static bool gather(Copier *copier, Source *source, const Task *task, Error *err)
{
    Copy *copy = task->copy;
    Publisher *publisher = copier->export->publisher;
    g_autoptr(Parcel) parcel = parcel_new(publisher);
    Step *step = step_new(ACTION_GATHER, copy->plan->shape, copy->id);
    step_set_scope(step, copy->scope);
    g_ptr_array_add(parcel->steps, step);
    parcel->patient = true;
    Selection selection = plan_selection(copy->plan);
    selection.piece = task->piece;
    if (!stage_selection(source, copy->plan, &selection, copier->export->store,
                         publisher_staging(publisher), step, err))
        return false;

    LOCKED(&copier->lock);
    if (copy->progress != COPY_RUNNING)
        return true;
    publisher_submit(publisher, g_steal_pointer(&parcel));
    if (++copy->done_pieces == copy->pieces->len) {
        copy->progress = COPY_GATHERED;
        report_copy_read(copy->plan->label);
    }
    return true;
}

static bool attempt(Worker *worker, const Task *task, Error *err)
{
    Copier *copier = worker->copier;
    Source *source = copier->source;
    if (source->ops->join != NULL) {
        if (worker->joined == NULL && (worker->joined = source->ops->join(source, err)) == NULL)
            return false;
        source = worker->joined;
    }
    if (task->splits ? split(copier, source, task->copy, err) : gather(copier, source, task, err))
        return true;
    g_clear_pointer(&worker->joined, source_free);
    return false;
}

static void fail(Copier *copier, Copy *copy, const Error *failure)
{
    LOCKED(&copier->lock);
    if (copy->progress == COPY_RUNNING) {
        copy->progress = COPY_FAILED;
        copy->failure = *failure;
        error_context(&copy->failure, "could not copy table %s", copy->plan->source_label);
    }
    pthread_cond_broadcast(&copier->changed);
}

/* A new connection finds the same snapshot, so a piece that gave way or was cut can be read again.
 */
static void *work(void *argument)
{
    Worker worker = {.copier = argument};
    Copier *copier = worker.copier;
    int attempts = copier->source->ops->join != NULL ? PIECE_ATTEMPTS : 1;
    for (Task task; next_task(copier, &task);) {
        Error err;
        for (int tries = 1; !attempt(&worker, &task, &err); tries++)
            if (err.kind != ERROR_TRANSIENT || tries == attempts) {
                fail(copier, task.copy, &err);
                break;
            }
    }
    source_free(worker.joined);
    LOCKED(&copier->lock);
    copier->workers--;
    pthread_cond_broadcast(&copier->changed);
    return NULL;
}

static void *watch(void *argument)
{
    Copier *copier = argument;
    Error err;
    while (!copier_wait(copier, WATCH_PERIOD))
        if (!copier->source->ops->give_way(copier->source, &err)) {
            /* The snapshot has gone with its connection. */
            for (size_t i = 0; i < copier->count; i++)
                fail(copier, &copier->copies[i], &err);
            break;
        }
    return NULL;
}

Copier *copier_start(Export *export, Source *source, const GPtrArray *plans)
{
    return copier_start_scoped(export, source, plans, NULL);
}

Copier *copier_start_scoped(Export *export, Source *source, const GPtrArray *plans,
                            const GPtrArray *scopes)
{
    Copier *copier = g_new0(Copier, 1);
    copier->export = export;
    copier->source = source;
    copier->count = plans->len;
    copier->copies = g_new0(Copy, plans->len);
    for (guint i = 0; i < plans->len; i++) {
        const Scope *scope = scopes == NULL ? NULL : scopes->pdata[i];
        copier->copies[i] = (Copy){.plan = plan_ref(plans->pdata[i]),
                                   .id = step_new_copy_id(scope),
                                   .scope = g_memdup2(scope, sizeof *scope)};
    }
    pthread_mutex_init(&copier->lock, NULL);
    pthread_cond_init(&copier->changed, NULL);

    size_t workers =
        source->ops->join != NULL ? (size_t) export->config->source.database.workers : 1;
    copier->workers = workers;
    copier->threads = g_new(pthread_t, workers + 1);
    while (copier->thread_count < workers)
        copier->threads[copier->thread_count++] = thread_start("copy", work, copier);
    if (source->ops->give_way != NULL)
        copier->threads[copier->thread_count++] = thread_start("copy watch", watch, copier);
    return copier;
}

void copier_free(Copier *copier)
{
    if (copier == NULL)
        return;
    for (size_t i = 0; i < copier->count; i++)
        copier_abandon(copier, i);
    for (size_t i = 0; i < copier->thread_count; i++)
        pthread_join(copier->threads[i], NULL);
    for (Copy *copy = copier->copies; copy < copier->copies + copier->count; copy++) {
        plan_unref(copy->plan);
        g_free(copy->id);
        g_free(copy->scope);
        g_clear_pointer(&copy->pieces, g_ptr_array_unref);
    }
    g_free(copier->copies);
    g_free(copier->threads);
    g_free(copier);
}

const char *copier_id(const Copier *copier, size_t index)
{
    return copier->copies[index].id;
}

CopyProgress copier_progress(Copier *copier, size_t index, Error *failure)
{
    LOCKED(&copier->lock);
    if (copier->copies[index].progress == COPY_FAILED)
        *failure = copier->copies[index].failure;
    return copier->copies[index].progress;
}

void copier_abandon(Copier *copier, size_t index)
{
    Error cause;
    error_set(&cause, ERROR_TRANSIENT, "it was abandoned");
    fail(copier, &copier->copies[index], &cause);
}

bool copier_wait(Copier *copier, int64_t microseconds)
{
    int64_t end = g_get_monotonic_time() + MIN(microseconds, 24 * HOURS);
    LOCKED(&copier->lock);
    for (int64_t left; copier->workers > 0 && (left = end - g_get_monotonic_time()) > 0;)
        cond_wait_for(&copier->changed, &copier->lock, left);
    return copier->workers == 0;
}
