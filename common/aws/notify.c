#include "common/aws/notify.h"

#include "common/aws/queue.h"
#include "common/base/json.h"
#include "common/base/log.h"

#include <inttypes.h>
#include <string.h>

/* The limit of queues made before SQS raised it to 1 MiB. */
#define LARGEST_MESSAGE (256 << 10)

struct Notifier {
    const Config *config;
    Queue *queue;
};

Notifier *notifier_open(const Config *config, Error *err)
{
    Queue *queue = NULL;
    if (config->notify.queue != NULL &&
        (queue = queue_open(config->notify.queue, &config->notify.access, err)) == NULL)
        return NULL;
    Notifier *notifier = g_new(Notifier, 1);
    *notifier = (Notifier){config, queue};
    return notifier;
}

void notifier_free(Notifier *notifier)
{
    if (notifier != NULL)
        queue_free(notifier->queue);
    g_free(notifier);
}

static void add_list(cJSON *variables, const char *name, char *const *items)
{
    g_autofree char *text = items != NULL ? g_strjoinv(",", (char **)items) : g_strdup("");
    json_add_string(variables, name, text);
}

static char *job_message(const Config *config, int64_t batch, char *const *manifest_urls,
                         char *const *tables)
{
    const NotifyConfig *notify = &config->notify;
    g_autoptr(cJSON) message = cJSON_CreateObject();
    json_add_string(message, "group", notify->group);
    json_add_string(message, "project", notify->project);
    json_add_string(message, "version", notify->version != NULL ? notify->version : "default");
    json_add_string(message, "environment", notify->environment);
    json_add_string(message, "job", notify->job);
    cJSON *variables = cJSON_AddObjectToObject(message, "variables");
    g_autofree char *batch_id = g_strdup_printf("%" PRId64, batch);
    json_add_string(variables, "pipeline", config->pipeline);
    json_add_string(variables, "batch_id", batch_id);
    add_list(variables, "manifests", manifest_urls);
    add_list(variables, "tables", tables);
    return json_print(message);
}

bool notifier_post(Notifier *notifier, int64_t batch, char *const *manifest_urls,
                   char *const *tables, Error *err)
{
    if (notifier->queue == NULL)
        return true;
    g_autofree char *body = job_message(notifier->config, batch, manifest_urls, tables);
    if (strlen(body) <= LARGEST_MESSAGE)
        return queue_send(notifier->queue, body, notifier->config->pipeline, NULL, err);
    log_warning("batch %" PRId64 " has too many %s for one job message; that variable is empty",
                batch, manifest_urls != NULL ? "manifests" : "tables");
    if (manifest_urls == NULL && tables == NULL)
        return error_set(err, ERROR_USAGE, "the names in `notify` are too long for an SQS message");
    return notifier_post(notifier, batch, NULL, manifest_urls != NULL ? tables : NULL, err);
}

void notifier_check(Notifier *notifier, void (*report)(void *context, const Error *problem),
                    void *context)
{
    if (notifier->queue != NULL)
        queue_check(notifier->queue, SIDE_EXPORT, report, context);
}
