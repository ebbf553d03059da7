/*
 * Tells when to look in the store: on a message or, with no queue, on the clock. A message says no
 * more than that. Those that are not this pipeline's are left for the queue's redrive policy.
 */
#pragma once

#include "common/config/config.h"

typedef struct Doorbell Doorbell;

Doorbell *doorbell_open(const Config *config, Error *err);
/* Messages that are still held come back by themselves. */
void doorbell_free(Doorbell *doorbell);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Doorbell, doorbell_free)

/* Waits at most this long. Messages that arrive are held, and kept invisible. */
bool doorbell_wait(Doorbell *doorbell, int64_t microseconds, Error *err);
/* Call once the store has been dealt with: deletes the held messages. */
bool doorbell_answer(Doorbell *doorbell, bool found_work, Error *err);
/* Deletes the waiting messages for batches up to this number. */
bool doorbell_drain(Doorbell *doorbell, int64_t applied, Error *err);
