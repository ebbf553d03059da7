/*
 * One pipeline's folder, <store.url>/<pipeline>/, on S3 or in a directory.
 *
 * Keys are relative to that folder and never leave it: a key with an empty, "." or ".." part, or
 * with a control character, is refused before anything is read, written or deleted. A write is
 * atomic and durable when it returns. Passing faults are retried inside (see retry.h).
 * Safe from any thread.
 */
#pragma once

#include "common/aws/credentials.h"
#include "common/config/config.h"

typedef struct Store Store;

typedef struct {
    char *key;
    int64_t size;
    int64_t modified; /* microseconds since 1970 */
    char *version;    /* the ETag, without quotes */
} StoreEntry;

typedef struct {
    GString *body; /* NULL if there is no such object */
    char *version;
} StoreObject;

void store_object_clear(StoreObject *object);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StoreObject, store_object_clear)

/* Touches nothing yet: a directory is made by the first write. */
Store *store_open(const Config *config, Error *err);
/*
 * A store rooted at any folder, "s3://bucket[/path]" or a directory, reached with the region,
 * endpoint and role of `like`, which may be NULL.
 */
Store *store_open_url(const char *url, const StoreConfig *like, Error *err);
void store_free(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_free)

bool store_key_is_safe(const char *key);
/* "s3://bucket/path/pipeline/key", or the file's absolute path. */
char *store_url(const Store *store, const char *key);
/* What Redshift needs to reach the bucket; both NULL for a directory. */
const char *store_region(Store *store);
AwsIdentity *store_identity(Store *store);

/* `sha256` is the data's hash in hex, which S3 checks; NULL has it computed here. */
bool store_put(Store *store, const char *key, const void *data, size_t size, const char *sha256,
               Error *err);
/*
 * Writes only if the object is absent (`version` NULL) or still has that version. A write of ours
 * that landed but whose reply was lost counts as written.
 */
bool store_put_if(Store *store, const char *key, const void *data, size_t size, const char *version,
                  bool *written, Error *err);

/* An object of more than `limit` bytes fails quickly, with ERROR_DECISION. */
bool store_get(Store *store, const char *key, size_t limit, StoreObject *object, Error *err);
/* Hands each byte of an object of any size to `consume` once, in order, resuming cut downloads. */
typedef bool StoreConsumer(void *context, const char *data, size_t size, Error *err);
bool store_read(Store *store, const char *key, StoreConsumer *consume, void *context, bool *found,
                Error *err);

/*
 * StoreEntry items in key order, at any depth under `prefix` (which may be empty or end in the
 * middle of a name) and after the key `after` if that is given. `limit` 0 lists them all.
 */
GPtrArray *store_list(Store *store, const char *prefix, const char *after, size_t limit,
                      Error *err);
/* An absent key is success. */
bool store_remove(Store *store, const char *const *keys, size_t count, Error *err);
