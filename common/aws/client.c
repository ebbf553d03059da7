#include "common/aws/client.h"

#include "common/aws/endpoint.h"
#include "common/aws/fault.h"
#include "common/aws/profile.h"
#include "common/aws/sigv4.h"
#include "common/base/digest.h"
#include "common/base/log.h"
#include "common/base/retry.h"
#include "common/base/thread.h"

#include <stdatomic.h>
#include <string.h>

/* Keys that cannot be renewed are given up after this many refusals in a row. */
#define EXPIRED_REFUSALS 5

struct AwsClient {
    const char *service;
    char *bucket;
    char *endpoint; /* NULL for AWS itself */
    AwsIdentity *identity;
    atomic_uint expired_refusals;

    pthread_mutex_t lock;
    GStringChunk *regions; /* every region it has had, as callers borrow the name */
    const char *region;
};

static void set_region(AwsClient *client, const char *region)
{
    LOCKED(&client->lock);
    client->region = g_string_chunk_insert_const(client->regions, region);
}

AwsClient *aws_client_new(const char *service, const char *bucket, const AwsAccess *access,
                          Error *err)
{
    g_autofree char *region = aws_find_region(access->region);
    if (region != NULL && !aws_region_is_valid(region)) {
        error_set(err, ERROR_USAGE, "cannot use \"%s\" as an AWS region", region);
        error_hint(err, "Give the region's code, such as us-east-1.");
        return NULL;
    }
    g_autofree char *endpoint =
        access->endpoint != NULL ? g_strdup(access->endpoint) : aws_configured_endpoint(service);
    if (endpoint != NULL && !aws_check_endpoint(endpoint, err))
        return NULL;

    AwsClient *client = g_new(AwsClient, 1);
    *client = (AwsClient){.service = service,
                          .bucket = g_strdup(bucket),
                          .endpoint = g_steal_pointer(&endpoint),
                          .identity = aws_identity_new(access),
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .regions = g_string_chunk_new(64)};
    set_region(client, region != NULL ? region : "us-east-1");
    return client;
}

void aws_client_free(AwsClient *client)
{
    if (client == NULL)
        return;
    g_free(client->bucket);
    g_free(client->endpoint);
    aws_identity_free(client->identity);
    g_string_chunk_free(client->regions);
    g_free(client);
}

const char *aws_client_region(AwsClient *client)
{
    LOCKED(&client->lock);
    return client->region;
}

AwsIdentity *aws_client_identity(AwsClient *client)
{
    return client->identity;
}

bool aws_client_has_custom_endpoint(const AwsClient *client)
{
    return client->endpoint != NULL;
}

void aws_reply_clear(AwsReply *reply)
{
    http_response_clear(&reply->http);
    g_clear_pointer(&reply->xml, xml_free);
    g_clear_pointer(&reply->json, cJSON_Delete);
}

static GString *address_of(const AwsClient *client, const char *region, const char *key)
{
    g_autofree char *base = aws_base_url(client->service, region, client->endpoint, client->bucket);
    GString *url = g_string_new(base);
    bool ends_in_bucket = client->bucket != NULL && strchr(strstr(base, "//") + 2, '/') != NULL;
    if (key != NULL || !ends_in_bucket)
        g_string_append_c(url, '/');
    return key == NULL ? url : g_string_append_uri_escaped(url, key, "/", false);
}

static GPtrArray *headers_for(const AwsRequest *request, const char *url, SigningInput input,
                              const AwsKeys *keys)
{
    GPtrArray *headers = g_ptr_array_new_with_free_func(g_free);
    const char *host = strstr(url, "//") + 2;
    input.path = host + strcspn(host, "/");
    g_ptr_array_add(headers, g_strdup_printf("host:%.*s", (int)(input.path - host), host));
    for (const char *const *pair = request->headers; pair != NULL && *pair != NULL; pair += 2) {
        if (pair[1] != NULL)
            g_ptr_array_add(headers, g_strconcat(pair[0], ":", pair[1], NULL));
    }
    char hash[SHA256_HEX_SIZE];
    if (request->sha256 == NULL)
        sha256_hex(request->body != NULL ? request->body : "", request->size, hash);
    input.payload_sha256 = request->sha256 != NULL ? request->sha256 : hash;
    if (strcmp(input.service, "s3") == 0)
        g_ptr_array_add(headers, g_strconcat("x-amz-content-sha256:", input.payload_sha256, NULL));
    if (keys != NULL)
        sigv4_sign(&input, keys, headers);
    g_ptr_array_add(headers, NULL);
    return headers;
}

static bool send_as(AwsClient *client, const char *region, const AwsKeys *keys,
                    const AwsRequest *request, AwsReply *reply, Error *err)
{
    g_autofree char *query = aws_encode_pairs(request->query);
    g_autoptr(GString) url = address_of(client, region, request->key);
    SigningInput input = {.method = request->method,
                          .query = query,
                          .service = client->service,
                          .region = region,
                          .time = g_get_real_time()};
    g_autoptr(GPtrArray) headers = headers_for(request, url->str, input, keys);
    if (*query != '\0')
        g_string_append_printf(url, "?%s", query);

    HttpRequest http = {.method = request->method,
                        .url = url->str,
                        .headers = (const char *const *)headers->pdata,
                        .body = request->body,
                        .size = request->size,
                        .sink = request->sink,
                        .context = request->context,
                        .poll_seconds = request->poll_seconds};
    aws_reply_clear(reply);
    if (!http_send(&http, &reply->http, err))
        return aws_failed_to(request->doing, err);
    return aws_judge_reply(request, reply, err);
}

/* Adopts the bucket's true region, if the reply names one other than that which was tried. */
static bool follow_redirect(AwsClient *client, const char *tried, const AwsReply *reply)
{
    const char *region = http_header(&reply->http, "x-amz-bucket-region");
    if (region == NULL)
        region = xml_text(reply->xml, "Region");
    if (client->bucket == NULL || region == NULL || !aws_region_is_valid(region) ||
        strcmp(region, tried) == 0)
        return false;
    log_debug("bucket %s is in %s, not %s", client->bucket, region, tried);
    set_region(client, region);
    return true;
}

static void note_expiry(AwsClient *client, const AwsKeys *keys, Error *err)
{
    bool renewable = aws_identity_discard(client->identity, keys);
    if (!renewable && atomic_fetch_add(&client->expired_refusals, 1) + 1 >= EXPIRED_REFUSALS)
        err->kind = ERROR_FAILED;
}

bool aws_call_once(AwsClient *client, const AwsRequest *request, AwsReply *reply, Error *err)
{
    aws_reply_clear(reply);
    g_auto(AwsKeys) keys = {0};
    if (!aws_identity_keys_once(client->identity, &keys, err))
        return aws_failed_to(request->doing, err);
    const char *region = aws_client_region(client);
    bool done = send_as(client, region, &keys, request, reply, err);
    if (!done && reply->http.status >= 300 && follow_redirect(client, region, reply))
        done = send_as(client, aws_client_region(client), &keys, request, reply, err);
    if (!done && error_has_code(err, AWS_EXPIRED_TOKEN))
        note_expiry(client, &keys, err);
    else
        atomic_store(&client->expired_refusals, 0);
    return done;
}

bool aws_call(AwsClient *client, const AwsRequest *request, AwsReply *reply, Error *err)
{
    Retry retry = {0};
    while (!aws_call_once(client, request, reply, err)) {
        if (!retry_wait(&retry, err))
            return false;
    }
    return true;
}

static AwsRequest posting(AwsRequest request, const char *const *headers, const char *body)
{
    request.method = "POST";
    request.headers = headers;
    request.body = body;
    request.size = strlen(body);
    return request;
}

bool aws_call_json(AwsClient *client, AwsRequest about, const char *version, const char *target,
                   const cJSON *input, AwsReply *reply, Error *err)
{
    g_autofree char *type = g_strconcat("application/x-amz-json-", version, NULL);
    g_autofree char *body = json_print(input);
    const char *headers[] = {"content-type", type, "x-amz-target", target, NULL};
    AwsRequest request = posting(about, headers, body);
    request.json = true;
    return aws_call(client, &request, reply, err);
}

static const char *const form_headers[] = {"content-type", "application/x-www-form-urlencoded",
                                           NULL};

bool aws_call_form(AwsClient *client, AwsRequest about, const char *const *pairs, AwsReply *reply,
                   Error *err)
{
    g_autofree char *body = aws_encode_pairs(pairs);
    AwsRequest request = posting(about, form_headers, body);
    return aws_call(client, &request, reply, err);
}

bool aws_call_form_as(AwsClient *client, const AwsKeys *keys, AwsRequest about,
                      const char *const *pairs, AwsReply *reply, Error *err)
{
    g_autofree char *body = aws_encode_pairs(pairs);
    AwsRequest request = posting(about, form_headers, body);
    return send_as(client, aws_client_region(client), keys, &request, reply, err);
}
