/*
 * Signed calls to one AWS service: addressing, retries, renewed keys and S3's region redirect.
 * Safe from any thread.
 */
#pragma once

#include "common/aws/credentials.h"
#include "common/aws/http.h"
#include "common/aws/xml.h"
#include "common/base/json.h"

typedef struct AwsClient AwsClient;

typedef struct {
    const char *doing;      /* for messages: "read s3://bucket/key" */
    const char *permission; /* the IAM action that it needs */
    const char *method;
    const char *key;            /* the path below the bucket or endpoint, not encoded */
    const char *const *query;   /* name, value, ..., NULL */
    const char *const *headers; /* the same, with lower-case names; a NULL value is left out */
    const void *body;
    size_t size;
    const char *sha256;   /* of the body; NULL has it computed */
    const char *xml_root; /* a good reply is XML under this element */
    bool json;            /* a good reply is a JSON object */
    HttpSink *sink;
    void *context;
    int poll_seconds;
} AwsRequest;

typedef struct {
    HttpResponse http;
    XmlNode *xml;
    cJSON *json;
} AwsReply;

void aws_reply_clear(AwsReply *reply);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AwsReply, aws_reply_clear)

/* `service` is a literal such as "sqs"; `bucket` is for S3. With no region it is us-east-1. */
AwsClient *aws_client_new(const char *service, const char *bucket, const AwsAccess *access,
                          Error *err);
void aws_client_free(AwsClient *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AwsClient, aws_client_free)

/* Lives as long as the client. */
const char *aws_client_region(AwsClient *client);
AwsIdentity *aws_client_identity(AwsClient *client);
bool aws_client_has_custom_endpoint(const AwsClient *client);

/* On failure `reply` holds what came, if anything, and `err->code` the service's error code. */
bool aws_call(AwsClient *client, const AwsRequest *request, AwsReply *reply, Error *err);
/* Leaves retries to the caller. */
bool aws_call_once(AwsClient *client, const AwsRequest *request, AwsReply *reply, Error *err);

/* The JSON protocol. `target` is "Service.Action"; `about` gives all but the message itself. */
bool aws_call_json(AwsClient *client, AwsRequest about, const char *version, const char *target,
                   const cJSON *input, AwsReply *reply, Error *err);
/* The Query protocol, in the same way. `pairs` are name, value, ..., NULL. */
bool aws_call_form(AwsClient *client, AwsRequest about, const char *const *pairs, AwsReply *reply,
                   Error *err);
/* One attempt with these keys in place of the client's own, or unsigned if they are NULL. */
bool aws_call_form_as(AwsClient *client, const AwsKeys *keys, AwsRequest about,
                      const char *const *pairs, AwsReply *reply, Error *err);
