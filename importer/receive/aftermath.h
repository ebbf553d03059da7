/* What the user has asked to happen around a transaction that changes tables. */
#pragma once

#include "common/aws/notify.h"
#include "common/batch/batch.h"
#include "importer/targets/target.h"

/* Whether anything has to follow a commit, so that a kill in between must be made up for. */
bool aftermath_is_wanted(const Config *config);
/* Whether the batch changes a table. */
bool aftermath_is_due(const Batch *batch);
/* Both take Batch items, and do nothing if none of them changes a table. */
bool aftermath_prepare(Target *target, const GPtrArray *batches, Error *err);
bool aftermath_run(Target *target, Notifier *notifier, const GPtrArray *batches, Error *err);
