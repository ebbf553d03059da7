/* An SQS queue, standard or FIFO. Passing faults are retried inside. Safe from any thread. */
#pragma once

#include "common/config/config.h"

typedef struct Queue Queue;

typedef struct {
    char *body;
    char *receipt;
} QueueMessage;

void queue_message_free(QueueMessage *message);

Queue *queue_open(const char *url, const AwsAccess *access, Error *err);
void queue_free(Queue *queue);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Queue, queue_free)

/* `group` and `unique` are the FIFO group and deduplication id; a standard queue needs neither. */
bool queue_send(Queue *queue, const char *body, const char *group, const char *unique, Error *err);
/* Long-polls for up to 10 messages, which the array owns. A signal ends the wait at once. */
GPtrArray *queue_receive(Queue *queue, int wait_seconds, int hide_seconds, Error *err);
/* Both take any number of QueueMessage items; a stale receipt is no error. */
bool queue_hide(Queue *queue, const GPtrArray *messages, int seconds, Error *err);
bool queue_delete(Queue *queue, const GPtrArray *messages, Error *err);

/*
 * For `check`: reports each thing that this side could not do with the queue. It sends and takes
 * no message, because each probe is a request that SQS refuses as invalid once IAM has allowed it.
 */
void queue_check(Queue *queue, Side side, void (*report)(void *context, const Error *problem),
                 void *context);
