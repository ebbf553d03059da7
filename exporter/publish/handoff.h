/* Stores and announces batches, in the order that makes the batch object the commit point. */
#pragma once

#include "common/batch/stager.h"
#include "exporter/publish/origin.h"

typedef struct Handoff Handoff;

Handoff *handoff_new(const Config *config, Store *store, const Origin *origin, Error *err);
void handoff_free(Handoff *handoff);

/* The caller gives steps, state, times, position and floor; this numbers and chains the batch. */
bool handoff_publish(Handoff *handoff, StagingArea *area, Batch *batch, Error *err);
/* Stores a position that was reached with nothing to publish. */
bool handoff_checkpoint(Handoff *handoff, const char *position, Error *err);
