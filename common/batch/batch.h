/* The batch object, the commit point of the hand-off, and the message that announces it. */
#pragma once

#include "common/batch/step.h"
#include "common/store/store.h"

#define BATCH_FORMAT 1
#define BATCH_MAX_BYTES ((size_t)32 << 20)
#define BATCH_PREFIX "batches/"
#define DATA_PREFIX "data/"
#define CHECKPOINT_KEY "checkpoint.json"
#define CHECKPOINT_MAX_BYTES 65536

typedef struct {
    char *pipeline;
    char *stream; /* random hex; changes only when the numbering starts anew */
    int64_t number;
    char previous[SHA256_HEX_SIZE]; /* hash of batch number - 1; empty for a stream's first */
    char hash[SHA256_HEX_SIZE];     /* of this object's bytes; set by batch_print and batch_parse */
    char **recovers;                /* in a base batch, the ids of the requests that it answers */
    int64_t created;
    int64_t source_time; /* the newest source commit or read that it holds */
    char *position;      /* where the source's log stood, for people; may be NULL */
    int64_t data_floor;  /* no later batch has a file under a lower data/<N>/ */
    cJSON *state;        /* the exporter's own */
    GPtrArray *steps;    /* Step */
} Batch;

Batch *batch_new(void);
void batch_free(Batch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Batch, batch_free)

char *batch_print(Batch *batch);
/*
 * Refuses, with ERROR_DECISION, an object that is damaged, of a newer format, or names a key
 * outside data/. The object carries its own checksum, so any altered byte is noticed.
 */
Batch *batch_parse(const char *text, size_t size, Error *err);

char *batch_key(int64_t number);
/* The number in a key under batches/ or data/, or -1. */
int64_t batch_number_in_key(const char *key);
/* Reads, parses and checks pipeline and number. `*batch` is NULL if there is no such object. */
bool batch_fetch(Store *store, const char *pipeline, int64_t number, Batch **batch, Error *err);
/* The int64_t numbers of the stored batches after `after`, ascending. `limit` 0 lists them all. */
GArray *batch_list(Store *store, int64_t after, size_t limit, Error *err);

char *batch_message(const Batch *batch);
/* The step's Redshift manifest: every file but the unfit ones, each mandatory, with its length. */
char *step_manifest(const Step *step, const Store *store);
/* Fails, with ERROR_DECISION, unless the stored object has a format that this program reads. */
bool format_is_known(const cJSON *json, int newest, Error *err);
