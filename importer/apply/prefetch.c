#include "importer/apply/prefetch.h"

#include "common/base/thread.h"

#define THREADS 8
#define BUDGET ((int64_t)48 << 20)

typedef struct {
    const StagedFile *file;
    bool done;
    GString *body;
    Error *failure;
} Slot;

struct Prefetch {
    Store *store;
    pthread_t threads[THREADS];
    size_t thread_count;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    Slot *slots;
    size_t count, begun, taken;
    int64_t held;
    bool closing;
};

static Slot *begin_next(Prefetch *prefetch)
{
    LOCKED(&prefetch->lock);
    while (!prefetch->closing && prefetch->begun < prefetch->count) {
        Slot *slot = &prefetch->slots[prefetch->begun];
        if (prefetch->held + slot->file->bytes <= BUDGET) {
            prefetch->held += slot->file->bytes;
            prefetch->begun++;
            return slot;
        }
        pthread_cond_wait(&prefetch->changed, &prefetch->lock);
    }
    return NULL;
}

static void *fetch_files(void *argument)
{
    Prefetch *prefetch = argument;
    for (Slot *slot; (slot = begin_next(prefetch)) != NULL;) {
        Error err = {0};
        GString *body = reader_fetch(prefetch->store, slot->file, &err);
        LOCKED(&prefetch->lock);
        slot->body = body;
        slot->failure = body == NULL ? g_memdup2(&err, sizeof err) : NULL;
        slot->done = true;
        pthread_cond_broadcast(&prefetch->changed);
    }
    return NULL;
}

Prefetch *prefetch_new(Store *store, const GPtrArray *files)
{
    Prefetch *prefetch = g_new(Prefetch, 1);
    *prefetch = (Prefetch){.store = store,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .changed = PTHREAD_COND_INITIALIZER,
                           .slots = g_new0(Slot, files->len)};
    for (guint i = 0; i < files->len; i++) {
        const StagedFile *file = files->pdata[i];
        if (file->bytes <= READER_MAX_HELD)
            prefetch->slots[prefetch->count++].file = file;
    }
    prefetch->thread_count = MIN(prefetch->count, THREADS);
    for (size_t i = 0; i < prefetch->thread_count; i++)
        prefetch->threads[i] = thread_start("prefetch", fetch_files, prefetch);
    return prefetch;
}

static void close_down(Prefetch *prefetch)
{
    LOCKED(&prefetch->lock);
    prefetch->closing = true;
    pthread_cond_broadcast(&prefetch->changed);
}

void prefetch_free(Prefetch *prefetch)
{
    if (prefetch == NULL)
        return;
    close_down(prefetch);
    for (size_t i = 0; i < prefetch->thread_count; i++)
        pthread_join(prefetch->threads[i], NULL);
    for (size_t i = 0; i < prefetch->count; i++) {
        if (prefetch->slots[i].body != NULL)
            g_string_free(prefetch->slots[i].body, true);
        g_free(prefetch->slots[i].failure);
    }
    g_free(prefetch->slots);
    g_free(prefetch);
}

bool prefetch_take(Prefetch *prefetch, const StagedFile *file, GString **body, Error *err)
{
    *body = NULL;
    if (prefetch == NULL)
        return true;
    LOCKED(&prefetch->lock);
    if (prefetch->taken == prefetch->count || prefetch->slots[prefetch->taken].file != file)
        return true;
    Slot *slot = &prefetch->slots[prefetch->taken++];
    while (!slot->done)
        pthread_cond_wait(&prefetch->changed, &prefetch->lock);
    prefetch->held -= file->bytes;
    pthread_cond_broadcast(&prefetch->changed);
    if (slot->failure != NULL)
        *err = *slot->failure;
    *body = g_steal_pointer(&slot->body);
    return *body != NULL;
}
