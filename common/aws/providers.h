/*
 * The places that AWS credentials come from. Each function makes one attempt and fills a Grant
 * whose secrets the log already masks. A source that is configured but fails is an error: the
 * search never moves on to another identity.
 */
#pragma once

#include "common/aws/credentials.h"

/* The code of the error that says that no source is configured. */
#define AWS_NO_CREDENTIALS "NoCredentials"

typedef struct {
    AwsKeys keys;
    int64_t expires; /* 0 if not known */
    bool fixed;      /* asking again would give the same keys */
} Grant;

void grant_clear(Grant *grant);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Grant, grant_clear)

/* Replaces the grant. `origin` names the source in messages; the last two may be NULL. */
bool grant_set(Grant *grant, const char *origin, const char *access_key, const char *secret_key,
               const char *token, const char *expiration, Error *err);

typedef struct {
    const char *arn;
    const char *external_id, *session_name, *seconds; /* may be NULL */
    const char *region;                               /* of STS; may be NULL */
} Role;

/* The standard chain. `region` may be NULL. */
bool grant_from_chain(const char *region, Grant *grant, Error *err);

bool grant_from_web_identity(const Role *role, const char *token_file, Grant *grant, Error *err);
/* Trades the keys in the grant for the role's. */
bool grant_assume_role(const Role *role, Grant *grant, Error *err);

bool container_is_configured(void);
bool grant_from_container(Grant *grant, Error *err);
bool grant_from_instance(Grant *grant, Error *err);

/* Reads a token without its last newline, and has the log mask it. */
char *read_token_file(const char *path, Error *err);
