#include "importer/receive/doorbell.h"

#include "common/aws/queue.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/retry.h"
#include "common/base/stop.h"
#include "common/base/thread.h"
#include "common/batch/batch.h"

#define POLL_SECONDS 10
#define HIDE_SECONDS 30
#define MAX_MESSAGE_BYTES 4096
/* Looking in a directory is free, and on S3 each look is billed. */
#define DIRECTORY_PERIOD (50 * MILLISECONDS)
#define BUSY_PERIOD (200 * MILLISECONDS)
#define IDLE_PERIOD (2 * SECONDS)
#define BUSY_FOR MINUTES

struct Doorbell {
    const Config *config;
    Queue *queue;
    int64_t last_work;
    pthread_t keeper;
    pthread_mutex_t lock;
    pthread_cond_t closed;
    bool closing;
    GPtrArray *held; /* QueueMessage; replaced, never changed, so that the keeper can borrow it */
};

/* The keeper's own reference, or NULL once the doorbell closes. */
static GPtrArray *await_renewal(Doorbell *doorbell)
{
    LOCKED(&doorbell->lock);
    if (!doorbell->closing)
        cond_wait_for(&doorbell->closed, &doorbell->lock, HIDE_SECONDS * SECONDS / 3);
    return doorbell->closing ? NULL : g_ptr_array_ref(doorbell->held);
}

static void *keep_hidden(void *argument)
{
    Doorbell *doorbell = argument;
    retry_never_on_this_thread();
    for (GPtrArray *held; (held = await_renewal(doorbell)) != NULL;) {
        Error err = {0};
        if (held->len > 0 && !queue_hide(doorbell->queue, held, HIDE_SECONDS, &err) &&
            err.kind != ERROR_STOPPED)
            log_failure(LOG_WARNING, &err);
        LOCKED(&doorbell->lock);
        g_ptr_array_unref(held);
    }
    return NULL;
}

static void hold(Doorbell *doorbell, GPtrArray *messages)
{
    LOCKED(&doorbell->lock);
    g_ptr_array_unref(doorbell->held);
    doorbell->held = messages;
}

static const char *own_queue(const Config *config)
{
    for (guint i = 0; i < config->consumers->len; i++) {
        const ConsumerConfig *consumer = config->consumers->pdata[i];
        if (g_strcmp0(consumer->name, config->target.name) == 0 && consumer->queue != NULL)
            return consumer->queue;
    }
    return config->queue.url;
}

Doorbell *doorbell_open(const Config *config, Error *err)
{
    g_autoptr(Doorbell) doorbell = g_new(Doorbell, 1);
    *doorbell = (Doorbell){.config = config,
                           .last_work = g_get_monotonic_time(),
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .closed = PTHREAD_COND_INITIALIZER,
                           .held = g_ptr_array_new()};
    const char *url = own_queue(config);
    if (url != NULL && (doorbell->queue = queue_open(url, &config->queue.access, err)) == NULL)
        return NULL;
    if (url != NULL)
        doorbell->keeper = thread_start("doorbell", keep_hidden, doorbell);
    return g_steal_pointer(&doorbell);
}

static void tell_keeper_to_end(Doorbell *doorbell)
{
    LOCKED(&doorbell->lock);
    doorbell->closing = true;
    pthread_cond_signal(&doorbell->closed);
}

void doorbell_free(Doorbell *doorbell)
{
    if (doorbell == NULL)
        return;
    if (doorbell->queue != NULL) {
        tell_keeper_to_end(doorbell);
        pthread_join(doorbell->keeper, NULL);
        queue_free(doorbell->queue);
    }
    g_ptr_array_unref(doorbell->held);
    g_free(doorbell);
}

/* The batch that it announces, or 0 if the message is not for this program. */
static int64_t announced(const Doorbell *doorbell, const QueueMessage *message)
{
    Error ignored;
    size_t size = strlen(message->body);
    g_autoptr(cJSON) json =
        size > MAX_MESSAGE_BYTES ? NULL : json_parse(message->body, size, &ignored);
    if (format_is_known(json, BATCH_FORMAT, &ignored) && json_int(json, "batch", 0) > 0 &&
        g_strcmp0(json_string(json, "pipeline"), doorbell->config->pipeline) == 0)
        return json_int(json, "batch", 0);
    log_warning("leaving a message on the queue that announces no batch of this pipeline");
    return 0;
}

/* This pipeline's messages for batches up to `last`. `*any` says whether there were any at all. */
static GPtrArray *receive(Doorbell *doorbell, int seconds, int64_t last, bool *any, Error *err)
{
    GPtrArray *messages = queue_receive(doorbell->queue, seconds, HIDE_SECONDS, err);
    *any = messages != NULL && messages->len > 0;
    for (guint i = *any ? messages->len : 0; i-- > 0;) {
        int64_t number = announced(doorbell, messages->pdata[i]);
        *any &= number <= last;
        if (number == 0 || number > last)
            g_ptr_array_remove_index(messages, i);
    }
    return messages;
}

bool doorbell_wait(Doorbell *doorbell, int64_t microseconds, Error *err)
{
    if (doorbell->queue == NULL || microseconds < SECONDS) {
        bool busy = g_get_monotonic_time() - doorbell->last_work < BUSY_FOR;
        int64_t period = !g_str_has_prefix(doorbell->config->store.url, "s3://") ? DIRECTORY_PERIOD
                         : busy                                                  ? BUSY_PERIOD
                                                                                 : IDLE_PERIOD;
        return stop_sleep(MIN(period, microseconds), err);
    }
    bool any = false;
    GPtrArray *messages =
        receive(doorbell, (int)MIN(microseconds / SECONDS, POLL_SECONDS), INT64_MAX, &any, err);
    if (messages != NULL)
        hold(doorbell, messages);
    return messages != NULL;
}

bool doorbell_answer(Doorbell *doorbell, bool found_work, Error *err)
{
    if (found_work)
        doorbell->last_work = g_get_monotonic_time();
    if (doorbell->held->len == 0)
        return true;
    bool deleted = queue_delete(doorbell->queue, doorbell->held, err);
    hold(doorbell, g_ptr_array_new());
    return deleted;
}

bool doorbell_drain(Doorbell *doorbell, int64_t applied, Error *err)
{
    int64_t deadline = g_get_monotonic_time() + HIDE_SECONDS * SECONDS;
    for (bool more = doorbell->queue != NULL; more && g_get_monotonic_time() < deadline;) {
        g_autoptr(GPtrArray) messages = receive(doorbell, 0, applied, &more, err);
        if (messages == NULL ||
            (messages->len > 0 && !queue_delete(doorbell->queue, messages, err)))
            return false;
    }
    return true;
}
