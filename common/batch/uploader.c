#include "common/batch/uploader.h"

#include "common/base/thread.h"

/* Enough to hide the round trips of a batch with hundreds of small files. */
#define MAX_THREADS 16
#define MAX_WAITING_BYTES ((size_t)36 << 20)

typedef struct {
    uint64_t ticket;
    char *key;
    char *sha256;
    GString *body;
} Upload;

struct Uploader {
    Store *store;
    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t work, progress;
    GQueue unfinished; /* in ticket order */
    GQueue unstarted;
    size_t bytes;
    uint64_t next_ticket;
    pthread_t threads[MAX_THREADS];
    unsigned thread_count;
    bool closing, failed;
    Error failure;
};

static void upload_free(void *data)
{
    Upload *upload = data;
    g_string_free(upload->body, true);
    g_free(upload->key);
    g_free(upload->sha256);
    g_free(upload);
}

static Upload *next_upload(Uploader *uploader)
{
    LOCKED(&uploader->lock);
    while (uploader->unstarted.length == 0 && !uploader->closing)
        pthread_cond_wait(&uploader->work, &uploader->lock);
    return uploader->closing || uploader->failed ? NULL : g_queue_pop_head(&uploader->unstarted);
}

static void *upload_loop(void *argument)
{
    Uploader *uploader = argument;
    for (Upload *upload; (upload = next_upload(uploader)) != NULL;) {
        Error err;
        bool stored = store_put(uploader->store, upload->key, upload->body->str, upload->body->len,
                                upload->sha256, &err);
        LOCKED(&uploader->lock);
        if (!stored && !uploader->failed) {
            uploader->failed = true;
            uploader->failure = err;
        }
        uploader->bytes -= upload->body->len;
        g_queue_remove(&uploader->unfinished, upload);
        upload_free(upload);
        pthread_cond_broadcast(&uploader->progress);
    }
    return NULL;
}

Uploader *uploader_new(Store *store)
{
    Uploader *uploader = g_new0(Uploader, 1);
    uploader->store = store;
    pthread_mutex_init(&uploader->lock, NULL);
    pthread_cond_init(&uploader->work, NULL);
    pthread_cond_init(&uploader->progress, NULL);
    return uploader;
}

void uploader_free(Uploader *uploader)
{
    {
        LOCKED(&uploader->lock);
        uploader->closing = true;
        pthread_cond_broadcast(&uploader->work);
    }
    for (unsigned i = 0; i < uploader->thread_count; i++)
        pthread_join(uploader->threads[i], NULL);
    g_queue_clear(&uploader->unstarted);
    g_queue_clear_full(&uploader->unfinished, upload_free);
    g_free(uploader);
}

static bool still_working(const Uploader *uploader, Error *err)
{
    if (uploader->failed)
        *err = uploader->failure;
    return !uploader->failed;
}

bool uploader_put(Uploader *uploader, const char *key, GString *body, const char *sha256,
                  Error *err)
{
    LOCKED(&uploader->lock);
    while (!uploader->failed && uploader->bytes > 0 &&
           uploader->bytes + body->len > MAX_WAITING_BYTES)
        pthread_cond_wait(&uploader->progress, &uploader->lock);

    Upload *upload = g_new(Upload, 1);
    *upload = (Upload){uploader->next_ticket++, g_strdup(key), g_strdup(sha256), body};
    uploader->bytes += body->len;
    g_queue_push_tail(&uploader->unfinished, upload);
    g_queue_push_tail(&uploader->unstarted, upload);
    if (uploader->thread_count < MIN(MAX_THREADS, uploader->unfinished.length))
        uploader->threads[uploader->thread_count++] = thread_start("upload", upload_loop, uploader);
    pthread_cond_signal(&uploader->work);
    return still_working(uploader, err);
}

bool uploader_wait(Uploader *uploader, Error *err)
{
    LOCKED(&uploader->lock);
    uint64_t end = uploader->next_ticket;
    for (const Upload *oldest; !uploader->failed &&
                               (oldest = g_queue_peek_head(&uploader->unfinished)) != NULL &&
                               oldest->ticket < end;)
        pthread_cond_wait(&uploader->progress, &uploader->lock);
    return still_working(uploader, err);
}
