/* Brings the target up to date with the store, and connects to it only when there is cause. */
#pragma once

#include "common/store/store.h"

typedef struct Receiver Receiver;

/* After any failure, start again with a new one. */
Receiver *receiver_open(const Config *config, Store *store, bool once, Error *err);
void receiver_free(Receiver *receiver);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Receiver, receiver_free)

/* Applies what is waiting, at least up to batch `goal`, and tidies. `*worked` is only ever set. */
bool receiver_catch_up(Receiver *receiver, int64_t goal, bool *worked, Error *err);
/* The last batch known to be applied. */
int64_t receiver_position(const Receiver *receiver);
/* Whether the batches applied last began a copy that has yet to land. */
bool receiver_is_copying(const Receiver *receiver);
void receiver_disconnect(Receiver *receiver);
