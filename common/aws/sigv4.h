/* AWS Signature Version 4. It is ours because libcurl's differs between versions. Pure. */
#pragma once

#include "common/aws/credentials.h"

typedef struct {
    const char *method;
    const char *path;  /* encoded, as it is sent */
    const char *query; /* from aws_encode_pairs */
    const char *payload_sha256;
    const char *service;
    const char *region;
    int64_t time;
} SigningInput;

/*
 * Signs every header in `headers`, which owns its "name:value" strings (lower-case names, `host`
 * among them), and adds the date, the session token and the authorization.
 */
void sigv4_sign(const SigningInput *input, const AwsKeys *keys, GPtrArray *headers);

/*
 * Encodes name, value, name, value, ..., NULL as a query or form in canonical order. A pair whose
 * value is NULL is left out.
 */
char *aws_encode_pairs(const char *const *pairs);
