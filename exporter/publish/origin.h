/* Where a session starts: the newest batch and the checkpoint, read once from the store. */
#pragma once

#include "common/batch/batch.h"

typedef struct {
    char *stream;
    int64_t number; /* of the newest batch; 0 before the first */
    char hash[SHA256_HEX_SIZE];
    cJSON *state;             /* an object, with one member for each part of the exporter */
    char *position;           /* the later of the batch's and the checkpoint's; may be NULL */
    char *checkpoint_version; /* NULL if there is no checkpoint */
    int64_t checkpoint_batch;
    char **recovers; /* the `recover` requests that the next batch answers; usually NULL */
} Origin;

/* Fails with ERROR_DECISION if batches have gone missing and nobody has asked to recover. */
Origin *origin_read(const Config *config, Store *store, Error *err);
void origin_free(Origin *origin);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Origin, origin_free)

/* Replaces the checkpoint that has `*version`, and updates that. */
bool checkpoint_write(Store *store, const char *stream, int64_t batch, const char *position,
                      char **version, Error *err);
