/* A table's row counts and checksums by bucket, and what steps and requests say about them. */
#pragma once

#include "common/base/json.h"
#include "common/db/db.h"

/* So that the printed sums fit one of Redshift's strings. */
#define MOST_BUCKETS 2048
#define ENGINE_COUNT 2

typedef struct {
    uint64_t rows, sum; /* both wrap around */
} Bucket;

char *sums_print(const Bucket *buckets, size_t count);
/* Returns `count` buckets for the caller to free, or NULL if the text is anything else. */
Bucket *sums_parse(const char *text, size_t count);

/* The first `check` step of a pair has no sums, and marks the place at which they hold. */
typedef struct {
    char *id;
    size_t bucket_count;
    bool repair;
    char **sums[ENGINE_COUNT]; /* for a target of that Engine; each bucket must match in one */
} Check;

void check_free(Check *check);
cJSON *check_to_json(const Check *check);
/* NULL if it is not valid. */
Check *check_from_json(const cJSON *json);

/* Some of a table's buckets. */
typedef struct {
    Engine engine; /* of the target: a value that it sets aside can change a row's bucket */
    size_t bucket_count;
    bool chosen[MOST_BUCKETS];
} Scope;

cJSON *scope_to_json(const Scope *scope);
/* The caller frees the result, which is NULL if it is not valid. */
Scope *scope_from_json(const cJSON *json);
