/*
 * What a kind of store provides. Each driver embeds Store as its first member, gets only keys that
 * are safe, and retries passing faults itself.
 */
#pragma once

#include "common/base/digest.h"
#include "common/store/store.h"
#include "common/store/store_check.h"

/* The code of a read that failed because the object was replaced or removed half-way. */
#define STORE_OBJECT_CHANGED "ObjectChanged"

typedef struct {
    const char *key;
    const void *data;
    size_t size;
    const char *sha256;  /* may be NULL */
    bool conditional;    /* write only if the object has `version` */
    const char *version; /* NULL: only if it is absent */
} StoreWrite;

typedef struct {
    const char *key;
    size_t limit;
    StoreConsumer *consume;
    void *context;
    bool found;
    char *version;                /* set by the driver, freed by the caller */
    char sha256[SHA256_HEX_SIZE]; /* of what was written, if the driver knows it */
} StoreRead;

typedef struct {
    const char *prefix;
    const char *after; /* may be NULL */
    size_t limit;
    GPtrArray *entries;
} StoreListing;

typedef struct {
    bool (*write)(Store *store, const StoreWrite *write, bool *written, Error *err);
    bool (*read)(Store *store, StoreRead *read, Error *err);
    bool (*list)(Store *store, StoreListing *listing, Error *err);
    bool (*remove)(Store *store, const char *const *keys, size_t count, Error *err);
    /* Reports what only this kind of store can have wrong; false if a test write is pointless. */
    bool (*inspect)(Store *store, StoreReport *report, void *context);
    void (*free)(Store *store);
    /* Optional. */
    bool (*trust)(Store *store, Error *err); /* fails if conditions would be ignored */
    const char *(*region)(Store *store);
    AwsIdentity *(*identity)(Store *store);
} StoreOps;

struct Store {
    const StoreOps *ops;
    char *root; /* the URL or path that a key is appended to; it ends in a slash */
};

/* `folder`, if not NULL, is one more level below the URL or path. */
Store *s3_store_open(const char *url, const char *folder, const StoreConfig *config, Error *err);
Store *directory_store_open(const char *path, const char *folder);

/* Takes over `version`. */
void store_listing_add(StoreListing *listing, const char *key, int64_t size, int64_t modified,
                       char *version);
bool store_listing_is_full(const StoreListing *listing);
/* Fails if an object of this size is over the reader's limit. */
bool store_read_admits(const Store *store, const StoreRead *read, uint64_t size, Error *err);
/* Writes and removes a scratch object, to see that the store refuses what it must. */
bool store_prove_conditions(Store *store, Error *err);
