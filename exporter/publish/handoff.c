#include "exporter/publish/handoff.h"

#include "common/aws/notify.h"
#include "common/aws/queue.h"
#include "common/base/log.h"
#include "common/report/report.h"

#include <inttypes.h>

struct Handoff {
    const Config *config;
    Store *store;
    const Origin *origin;
    GPtrArray *queues;
    Notifier *notifier;
    int64_t number;
    char hash[SHA256_HEX_SIZE];
    char *checkpoint_version;
    int64_t checkpoint_batch;
};

static bool add_queue(Handoff *handoff, const char *url, Error *err)
{
    Queue *queue = url == NULL ? NULL : queue_open(url, &handoff->config->queue.access, err);
    if (queue != NULL)
        g_ptr_array_add(handoff->queues, queue);
    return url == NULL || queue != NULL;
}

static bool open_queues(Handoff *handoff, Error *err)
{
    const Config *config = handoff->config;
    bool shared = config->consumers->len == 0;
    for (guint i = 0; i < config->consumers->len; i++) {
        const ConsumerConfig *consumer = config->consumers->pdata[i];
        shared |= consumer->queue == NULL;
        if (!add_queue(handoff, consumer->queue, err))
            return false;
    }
    if (shared && !add_queue(handoff, config->queue.url, err))
        return false;
    return (config->notify.from & SIDE_EXPORT) == 0 ||
           (handoff->notifier = notifier_open(config, err)) != NULL;
}

Handoff *handoff_new(const Config *config, Store *store, const Origin *origin, Error *err)
{
    Handoff *handoff = g_new(Handoff, 1);
    *handoff = (Handoff){.config = config,
                         .store = store,
                         .origin = origin,
                         .queues = g_ptr_array_new_with_free_func((GDestroyNotify)queue_free),
                         .number = origin->number,
                         .checkpoint_version = g_strdup(origin->checkpoint_version),
                         .checkpoint_batch = origin->checkpoint_batch};
    g_strlcpy(handoff->hash, origin->hash, sizeof handoff->hash);
    if (open_queues(handoff, err))
        return handoff;
    handoff_free(handoff);
    return NULL;
}

void handoff_free(Handoff *handoff)
{
    if (handoff == NULL)
        return;
    g_ptr_array_unref(handoff->queues);
    g_clear_pointer(&handoff->notifier, notifier_free);
    g_free(handoff->checkpoint_version);
    g_free(handoff);
}

bool handoff_checkpoint(Handoff *handoff, const char *position, Error *err)
{
    handoff->checkpoint_batch = handoff->number;
    return checkpoint_write(handoff->store, handoff->origin->stream, handoff->number, position,
                            &handoff->checkpoint_version, err);
}

static bool store_files(StagingArea *area, const Batch *batch, Error *err)
{
    if (!staging_wait(area, err))
        return false;
    for (guint i = 0; i < batch->steps->len; i++)
        if (!staging_add_manifest(area, batch->steps->pdata[i], err))
            return false;
    return staging_wait(area, err);
}

/* After a pause, the number may be free only because a twin's batch was applied and deleted. */
static bool create_batch(Handoff *handoff, Batch *batch, Error *err)
{
    g_autofree char *text = batch_print(batch);
    g_autofree char *key = batch_key(batch->number);
    if (strlen(text) > BATCH_MAX_BYTES) {
        error_set(err, ERROR_USAGE, "cannot publish a batch object of more than 32 MB");
        return error_hint(err, "Split the tables between several pipelines.");
    }
    bool written = false;
    if (!store_put_if(handoff->store, key, text, strlen(text), NULL, &written, err))
        return false;
    g_autoptr(GArray) later = batch_list(handoff->store, batch->number, 1, err);
    return later != NULL &&
           ((written && later->len == 0) || error_set(err, ERROR_TRANSIENT,
                                                      "could not publish batch %" PRId64
                                                      ", because another exporter has gone ahead",
                                                      batch->number));
}

static bool notify(Handoff *handoff, const Batch *batch, Error *err)
{
    g_autoptr(GStrvBuilder) urls = g_strv_builder_new();
    g_autoptr(GStrvBuilder) labels = g_strv_builder_new();
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < batch->steps->len; i++) {
        const Step *step = batch->steps->pdata[i];
        g_autofree char *url =
            step->manifest == NULL ? NULL : store_url(handoff->store, step->manifest);
        char *label = shape_label(step->shape);
        if (url != NULL)
            g_strv_builder_add(urls, url);
        if (g_hash_table_add(seen, label))
            g_strv_builder_add(labels, label);
    }
    g_auto(GStrv) url_list = g_strv_builder_end(urls);
    g_auto(GStrv) label_list = g_strv_builder_end(labels);
    return notifier_post(handoff->notifier, batch->number, url_list, label_list, err);
}

static bool announce(Handoff *handoff, const Batch *batch, Error *err)
{
    g_autofree char *message = batch_message(batch);
    g_autofree char *unique = g_strdup_printf("%s-%" PRId64, batch->stream, batch->number);
    for (guint i = 0; i < handoff->queues->len; i++)
        if (!queue_send(handoff->queues->pdata[i], message, batch->pipeline, unique, err))
            return false;
    return handoff->notifier == NULL || batch->steps->len == 0 || notify(handoff, batch, err);
}

static void report(const Batch *batch)
{
    int64_t rows = 0, bytes = 0;
    for (guint i = 0; i < batch->steps->len; i++) {
        const Step *step = batch->steps->pdata[i];
        rows += step_rows(step);
        for (guint j = 0; j < step->files->len; j++)
            bytes += ((const StagedFile *)step->files->pdata[j])->bytes;
    }
    report_batch(batch->number, batch->position, batch->source_time);
    report_count(COUNT_BATCHES, 1);
    report_count(COUNT_ROWS, rows);
    report_count(COUNT_BYTES, bytes);
    g_autofree char *size = format_size(bytes);
    log_info("published batch %" PRId64 ": %" PRId64 " rows, %s", batch->number, rows, size);
}

bool handoff_publish(Handoff *handoff, StagingArea *area, Batch *batch, Error *err)
{
    batch->pipeline = g_strdup(handoff->config->pipeline);
    batch->stream = g_strdup(handoff->origin->stream);
    batch->number = handoff->number + 1;
    batch->created = g_get_real_time();
    g_strlcpy(batch->previous, handoff->hash, sizeof batch->previous);
    if (handoff->number == handoff->origin->number)
        batch->recovers = g_strdupv(handoff->origin->recovers);
    if (!store_files(area, batch, err) || !create_batch(handoff, batch, err))
        return false;
    handoff->number = batch->number;
    g_strlcpy(handoff->hash, batch->hash, sizeof handoff->hash);
    report(batch);
    /* The checkpoint is the proof that there were batches, should they all expire. */
    return announce(handoff, batch, err) &&
           (handoff->checkpoint_batch > 0 || handoff_checkpoint(handoff, batch->position, err));
}
