/* Finds AWS credentials, and refreshes them before they expire. Safe from any thread. */
#pragma once

#include "common/config/config.h"

typedef struct AwsIdentity AwsIdentity;

typedef struct {
    char *access_key;
    char *secret_key;
    char *token; /* NULL for lasting keys */
} AwsKeys;

void aws_keys_clear(AwsKeys *keys);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AwsKeys, aws_keys_clear)

/* The standard chain, then the role that `access` names, if any. Nothing is fetched until use. */
AwsIdentity *aws_identity_new(const AwsAccess *access);
void aws_identity_free(AwsIdentity *identity);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AwsIdentity, aws_identity_free)

/* Copies out current keys, whose secrets the log already masks. */
bool aws_identity_keys(AwsIdentity *identity, AwsKeys *keys, Error *err);
/* The same, leaving retries to the caller. */
bool aws_identity_keys_once(AwsIdentity *identity, AwsKeys *keys, Error *err);
/* Forgets keys that a service called expired. False if new ones cannot be expected. */
bool aws_identity_discard(AwsIdentity *identity, const AwsKeys *keys);
