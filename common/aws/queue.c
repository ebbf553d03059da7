#include "common/aws/queue.h"

#include "common/aws/client.h"
#include "common/aws/endpoint.h"
#include "common/aws/fault.h"
#include "common/aws/profile.h"
#include "common/base/digest.h"
#include "common/base/retry.h"

#include <string.h>

#define MOST_MESSAGES 10U
#define LONGEST_POLL 20
#define LONGEST_HIDE (12 * 60 * 60)
#define LONGEST_ID 128
#define NO_TIMEOUT (-1)

struct Queue {
    AwsClient *client;
    char *url;
    bool fifo;
};

typedef struct {
    const char *action, *permission, *doing;
} Call;

static const Call sending = {"SendMessage", "sqs:SendMessage", "send to"};
static const Call receiving = {"ReceiveMessage", "sqs:ReceiveMessage", "receive from"};
static const Call hiding = {"ChangeMessageVisibilityBatch", "sqs:ChangeMessageVisibility",
                            "hold messages of"};
static const Call deleting = {"DeleteMessageBatch", "sqs:DeleteMessage", "delete messages from"};
static const Call describing = {"GetQueueAttributes", "sqs:GetQueueAttributes", "find"};

void queue_message_free(QueueMessage *message)
{
    if (message == NULL)
        return;
    g_free(message->body);
    g_free(message->receipt);
    g_free(message);
}

static AwsClient *client_for(GUri *url, const AwsAccess *given, Error *err)
{
    AwsAccess access = *given;
    const char *host = g_uri_get_host(url);
    g_autofree char *region = aws_region_in_host(host);
    if (region != NULL)
        access.region = region;
    /* A queue that is not AWS's is never looked for there. */
    g_autofree char *endpoint = aws_configured_endpoint("sqs");
    if (endpoint == NULL && !aws_owns_host(host))
        endpoint = g_uri_join(G_URI_FLAGS_NONE, g_uri_get_scheme(url), NULL, host,
                              g_uri_get_port(url), "", NULL, NULL);
    if (access.endpoint == NULL)
        access.endpoint = endpoint;
    return aws_client_new("sqs", NULL, &access, err);
}

Queue *queue_open(const char *url, const AwsAccess *access, Error *err)
{
    g_autoptr(GUri) parsed = g_uri_parse(url, G_URI_FLAGS_NONE, NULL);
    if (parsed == NULL || g_uri_get_host(parsed) == NULL || !g_str_has_prefix(url, "http") ||
        strlen(g_uri_get_path(parsed)) < 2) {
        error_set(err, ERROR_USAGE, "cannot use \"%s\" as a queue URL", url);
        error_hint(err, "Write it as https://sqs.REGION.amazonaws.com/ACCOUNT/NAME.");
        return NULL;
    }
    AwsClient *client = client_for(parsed, access, err);
    if (client == NULL)
        return NULL;
    Queue *queue = g_new(Queue, 1);
    *queue = (Queue){client, g_strdup(url), g_str_has_suffix(url, ".fifo")};
    return queue;
}

void queue_free(Queue *queue)
{
    if (queue == NULL)
        return;
    aws_client_free(queue->client);
    g_free(queue->url);
    g_free(queue);
}

static char *describe(const Queue *queue, const Call *call)
{
    return g_strdup_printf("%s the queue %s", call->doing, queue->url);
}

static bool perform(Queue *queue, const Call *call, cJSON *input, AwsReply *reply, Error *err)
{
    g_autofree char *doing = describe(queue, call);
    g_autofree char *target = g_strconcat("AmazonSQS.", call->action, NULL);
    AwsRequest about = {.doing = doing,
                        .permission = call->permission,
                        .poll_seconds = (int)json_int(input, "WaitTimeSeconds", 0)};
    json_add_string(input, "QueueUrl", queue->url);
    return aws_call_json(queue->client, about, "1.0", target, input, reply, err);
}

/* FIFO ids are short and plain; any other text is stood for by its hash, and NULL by chance. */
static void add_fifo_id(cJSON *input, const char *key, const char *text)
{
    g_autofree char *id = text != NULL ? g_strdup(text) : random_hex(16);
    bool plain = *id != '\0' && strlen(id) <= LONGEST_ID;
    for (const char *c = id; plain && *c != '\0'; c++)
        plain = g_ascii_isgraph(*c);
    char hash[SHA256_HEX_SIZE];
    sha256_hex(id, strlen(id), hash);
    json_add_string(input, key, plain ? id : hash);
}

bool queue_send(Queue *queue, const char *body, const char *group, const char *unique, Error *err)
{
    g_autoptr(cJSON) input = cJSON_CreateObject();
    json_add_string(input, "MessageBody", body);
    if (queue->fifo) {
        add_fifo_id(input, "MessageGroupId", group != NULL ? group : "redferry");
        add_fifo_id(input, "MessageDeduplicationId", unique);
    }
    g_auto(AwsReply) reply = {0};
    return perform(queue, &sending, input, &reply, err);
}

GPtrArray *queue_receive(Queue *queue, int wait_seconds, int hide_seconds, Error *err)
{
    g_autoptr(cJSON) input = cJSON_CreateObject();
    json_add_int(input, "MaxNumberOfMessages", MOST_MESSAGES);
    json_add_int(input, "WaitTimeSeconds", CLAMP(wait_seconds, 0, LONGEST_POLL));
    json_add_int(input, "VisibilityTimeout", CLAMP(hide_seconds, 0, LONGEST_HIDE));
    /* A retry then gets the messages of a lost reply, which would otherwise block their group. */
    if (queue->fifo)
        add_fifo_id(input, "ReceiveRequestAttemptId", NULL);
    g_auto(AwsReply) reply = {0};
    if (!perform(queue, &receiving, input, &reply, err))
        return NULL;

    GPtrArray *messages = g_ptr_array_new_with_free_func((GDestroyNotify)queue_message_free);
    const cJSON *list = json_get(reply.json, "Messages");
    for (const cJSON *item = list != NULL ? list->child : NULL; item != NULL; item = item->next) {
        const char *body = json_string(item, "Body");
        const char *receipt = json_string(item, "ReceiptHandle");
        if (receipt == NULL)
            continue;
        QueueMessage *message = g_new(QueueMessage, 1);
        *message = (QueueMessage){g_strdup(body != NULL ? body : ""), g_strdup(receipt)};
        g_ptr_array_add(messages, message);
    }
    return messages;
}

/* An entry that failed through the sender's fault has a stale receipt, unless IAM refused it. */
static bool check_entries(const Queue *queue, const Call *call, const cJSON *output, Error *err)
{
    const cJSON *list = json_get(output, "Failed");
    for (const cJSON *item = list != NULL ? list->child : NULL; item != NULL; item = item->next) {
        const char *code = json_string(item, "Code");
        bool ours = json_flag(item, "SenderFault");
        if (code != NULL && !g_str_has_prefix(code, AWS_ACCESS_DENIED) &&
            (ours || strstr(code, "ReceiptHandle") != NULL || strstr(code, "NotInflight") != NULL))
            continue;
        g_autofree char *doing = describe(queue, call);
        return aws_fault(&(AwsRequest){.doing = doing, .permission = call->permission},
                         ours ? 400 : 500, code, json_string(item, "Message"), err);
    }
    return true;
}

static cJSON *entries_for(void *const *messages, guint count, int seconds)
{
    cJSON *input = cJSON_CreateObject();
    cJSON *entries = cJSON_AddArrayToObject(input, "Entries");
    for (guint i = 0; i < count; i++) {
        cJSON *entry = json_append_object(entries);
        json_add_string(entry, "Id", (char[]){(char)('0' + i), '\0'});
        json_add_string(entry, "ReceiptHandle", ((const QueueMessage *)messages[i])->receipt);
        if (seconds != NO_TIMEOUT)
            json_add_int(entry, "VisibilityTimeout", seconds);
    }
    return input;
}

static bool perform_on_each(Queue *queue, const Call *call, const GPtrArray *messages, int seconds,
                            Error *err)
{
    Retry retry = {0};
    for (guint done = 0; done < messages->len;) {
        guint count = MIN(MOST_MESSAGES, messages->len - done);
        g_autoptr(cJSON) input = entries_for(messages->pdata + done, count, seconds);
        g_auto(AwsReply) reply = {0};
        if (!perform(queue, call, input, &reply, err) &&
            !error_has_code(err, "ReceiptHandleIsInvalid"))
            return false;
        if (check_entries(queue, call, reply.json, err))
            done += count;
        else if (!retry_wait(&retry, err))
            return false;
    }
    return true;
}

bool queue_hide(Queue *queue, const GPtrArray *messages, int seconds, Error *err)
{
    return perform_on_each(queue, &hiding, messages, CLAMP(seconds, 0, LONGEST_HIDE), err);
}

bool queue_delete(Queue *queue, const GPtrArray *messages, Error *err)
{
    return perform_on_each(queue, &deleting, messages, NO_TIMEOUT, err);
}

static bool probe(Queue *queue, const Call *call, const char *request, Error *err)
{
    g_autoptr(cJSON) input = json_parse(request, strlen(request), err);
    g_auto(AwsReply) reply = {0};
    return perform(queue, call, input, &reply, err);
}

void queue_check(Queue *queue, Side side, void (*report)(void *context, const Error *problem),
                 void *context)
{
    static const struct {
        Side side;
        const Call *call;
        const char *request;
    } probes[] = {
        {SIDE_EXPORT, &sending, "{\"MessageBody\": \"\", \"DelaySeconds\": 99999}"},
        {SIDE_IMPORT, &receiving, "{\"MaxNumberOfMessages\": 99, \"VisibilityTimeout\": 0}"},
        {SIDE_IMPORT, &hiding,
         "{\"Entries\": [{\"Id\": \"0\", \"ReceiptHandle\": \"none\", \"VisibilityTimeout\": 0}]}"},
        {SIDE_IMPORT, &deleting, "{\"Entries\": [{\"Id\": \"0\", \"ReceiptHandle\": \"none\"}]}"},
    };
    Error problem;
    /* A run never asks for attributes, so a refusal of that alone is no problem. */
    if (!probe(queue, &describing, "{\"AttributeNames\": [\"QueueArn\"]}", &problem) &&
        !error_has_code(&problem, AWS_ACCESS_DENIED)) {
        report(context, &problem);
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(probes); i++) {
        if ((probes[i].side & side) != 0 &&
            !probe(queue, probes[i].call, probes[i].request, &problem) &&
            error_has_code(&problem, AWS_ACCESS_DENIED))
            report(context, &problem);
    }
}
