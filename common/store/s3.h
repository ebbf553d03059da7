/* What the files of the S3 driver share. */
#pragma once

#include "common/aws/client.h"
#include "common/store/driver.h"

#include <stdatomic.h>

typedef struct {
    Store store;
    AwsClient *client;
    char *bucket;
    char *prefix; /* empty, or ending in a slash */
    char *kms_key;
    atomic_bool region_known; /* the bucket has answered in the client's region */
    atomic_bool trusted;      /* it is known to enforce conditional writes */
} S3Store;

bool s3_read(Store *store, StoreRead *read, Error *err);
/* The mark that the object's writer left on it, or NULL in `mark`. */
bool s3_read_mark(S3Store *s3, const char *key, char **mark, Error *err);
bool s3_list(Store *store, StoreListing *listing, Error *err);
/* Asks for a listing of one key: the cheapest call that every pipeline is allowed. */
bool s3_ping(S3Store *s3, AwsReply *reply, Error *err);
bool s3_inspect(Store *store, StoreReport *report, void *context);

/* An ETag without its quotes; "" for NULL. */
char *s3_version(const char *etag);

#define S3_MARK_HEADER "x-amz-meta-redferry-write"
#define S3_HASH_HEADER "x-amz-meta-redferry-sha256"
