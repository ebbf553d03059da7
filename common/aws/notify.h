/* Posts the job message that a Matillion ETL listener takes. Safe from any thread. */
#pragma once

#include "common/config/config.h"

typedef struct Notifier Notifier;

/*
 * Borrows the configuration. With no `notify.queue` the notifier posts nothing; whether this side
 * is one of `notify.from` is for the caller to decide.
 */
Notifier *notifier_open(const Config *config, Error *err);
void notifier_free(Notifier *notifier);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Notifier, notifier_free)

/*
 * Both lists end in NULL and become comma-separated variables. One that would make the message too
 * large for SQS is sent empty, with a warning, because a job could take a part of it for the whole.
 */
bool notifier_post(Notifier *notifier, int64_t batch, char *const *manifest_urls,
                   char *const *tables, Error *err);
/* As queue_check. */
void notifier_check(Notifier *notifier, void (*report)(void *context, const Error *problem),
                    void *context);
