/* The S3 driver: opening, writing and deleting. */
#include "common/store/s3.h"

#include "common/aws/fault.h"
#include "common/base/digest.h"
#include "common/base/retry.h"

#include <openssl/evp.h>
#include <string.h>

#define MOST_DELETES 1000
#define BUCKET_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._"

char *s3_version(const char *etag)
{
    const char *start = etag == NULL ? "" : etag + strspn(etag, "\"");
    return g_strndup(start, strcspn(start, "\""));
}

/* Object Lock buckets take no upload without a checksum; this one costs no second pass. */
static char *checksum_header(const char *sha256)
{
    uint8_t digest[SHA256_SIZE];
    for (size_t i = 0; i < sizeof digest; i++)
        digest[i] = (uint8_t)(g_ascii_xdigit_value(sha256[2 * i]) * 16 +
                              g_ascii_xdigit_value(sha256[2 * i + 1]));
    return g_base64_encode(digest, sizeof digest);
}

static bool put(S3Store *s3, const StoreWrite *write, const char *mark, Error *err)
{
    char hash[SHA256_HEX_SIZE];
    if (write->sha256 == NULL)
        sha256_hex(write->data, write->size, hash);
    const char *sha256 = write->sha256 != NULL ? write->sha256 : hash;
    /* Other servers would hash the body twice for it. */
    g_autofree char *checksum =
        aws_client_has_custom_endpoint(s3->client) ? NULL : checksum_header(sha256);
    g_autofree char *etag =
        write->version == NULL ? NULL : g_strdup_printf("\"%s\"", write->version);
    /* clang-format off */
    const char *headers[] = {
        "content-type", "application/octet-stream",
        "if-match", etag,
        "if-none-match", write->conditional && etag == NULL ? "*" : NULL,
        S3_MARK_HEADER, mark,
        S3_HASH_HEADER, sha256,
        "x-amz-checksum-sha256", checksum,
        "x-amz-server-side-encryption", s3->kms_key != NULL ? "aws:kms" : NULL,
        "x-amz-server-side-encryption-aws-kms-key-id", s3->kms_key,
        NULL};
    /* clang-format on */
    g_autofree char *key = g_strconcat(s3->prefix, write->key, NULL);
    g_autofree char *doing = g_strconcat("write ", s3->store.root, write->key, NULL);
    AwsRequest request = {.doing = doing,
                          .permission = "s3:PutObject",
                          .method = "PUT",
                          .key = key,
                          .headers = headers,
                          .body = write->data,
                          .size = write->size,
                          .sha256 = sha256};
    g_auto(AwsReply) reply = {0};
    return aws_call(s3->client, &request, &reply, err);
}

static bool s3_write(Store *store, const StoreWrite *write, bool *written, Error *err)
{
    S3Store *s3 = (S3Store *)store;
    g_autofree char *mark = write->conditional ? random_hex(16) : NULL;
    *written = put(s3, write, mark, err);
    if (*written || !write->conditional)
        return *written;
    if (error_has_code(err, "NoSuchKey"))
        return true;
    if (!error_has_code(err, "PreconditionFailed"))
        return false;
    /* What is in the way may be an earlier attempt of this very write, whose reply was lost. */
    g_autofree char *found = NULL;
    if (!s3_read_mark(s3, write->key, &found, err))
        return false;
    *written = g_strcmp0(found, mark) == 0;
    return true;
}

static bool s3_trust(Store *store, Error *err)
{
    S3Store *s3 = (S3Store *)store;
    if (!atomic_load(&s3->trusted) && !store_prove_conditions(store, err))
        return false;
    atomic_store(&s3->trusted, true);
    return true;
}

static bool post_deletes(S3Store *s3, const char *const *keys, size_t count, AwsRequest request,
                         AwsReply *reply, Error *err)
{
    g_autoptr(GString) body = g_string_new("<Delete><Quiet>true</Quiet>");
    for (size_t i = 0; i < count; i++) {
        g_autofree char *object =
            g_markup_printf_escaped("<Object><Key>%s%s</Key></Object>", s3->prefix, keys[i]);
        g_string_append(body, object);
    }
    g_string_append(body, "</Delete>");
    uint8_t digest[EVP_MAX_MD_SIZE];
    unsigned digest_size = 0;
    EVP_Digest(body->str, body->len, digest, &digest_size, EVP_md5(), NULL);
    g_autofree char *md5 = g_base64_encode(digest, digest_size);

    request.method = "POST";
    request.query = (const char *[]){"delete", "", NULL};
    request.headers = (const char *[]){"content-md5", md5, "content-type", "application/xml", NULL};
    request.body = body->str;
    request.size = body->len;
    request.xml_root = "DeleteResult";
    return aws_call(s3->client, &request, reply, err);
}

/* Each key can fail by itself, under status 200. */
static bool check_deletes(const S3Store *s3, AwsRequest about, const XmlNode *result, Error *err)
{
    for (guint i = 0; i < result->children->len; i++) {
        const XmlNode *item = result->children->pdata[i];
        const char *code = xml_text(item, "Code");
        if (strcmp(item->name, "Error") != 0 || g_strcmp0(code, "NoSuchKey") == 0)
            continue;
        g_autofree char *doing =
            g_strconcat("delete s3://", s3->bucket, "/", xml_text(item, "Key"), NULL);
        about.doing = doing;
        return aws_fault(&about, 0, code, xml_text(item, "Message"), err);
    }
    return true;
}

static bool s3_remove(Store *store, const char *const *keys, size_t count, Error *err)
{
    S3Store *s3 = (S3Store *)store;
    Retry retry = {0};
    for (size_t done = 0; done < count;) {
        size_t some = MIN(count - done, MOST_DELETES);
        g_autofree char *doing =
            g_strconcat("delete ", store->root, keys[done], some > 1 ? " and more" : "", NULL);
        AwsRequest about = {.doing = doing, .permission = "s3:DeleteObject"};
        g_auto(AwsReply) reply = {0};
        if (!post_deletes(s3, keys + done, some, about, &reply, err))
            return false;
        if (check_deletes(s3, about, reply.xml, err))
            done += some;
        else if (!retry_wait(&retry, err))
            return false;
    }
    return true;
}

static const char *s3_region(Store *store)
{
    S3Store *s3 = (S3Store *)store;
    g_auto(AwsReply) reply = {0};
    Error unreachable; /* the next real call reports it */
    if (!atomic_load(&s3->region_known))
        s3_ping(s3, &reply, &unreachable);
    return aws_client_region(s3->client);
}

static AwsIdentity *s3_identity(Store *store)
{
    return aws_client_identity(((S3Store *)store)->client);
}

static void s3_free(Store *store)
{
    S3Store *s3 = (S3Store *)store;
    aws_client_free(s3->client);
    g_free(s3->bucket);
    g_free(s3->prefix);
    g_free(s3->kms_key);
    g_free(s3);
}

static const StoreOps s3_ops = {.write = s3_write,
                                .read = s3_read,
                                .list = s3_list,
                                .remove = s3_remove,
                                .inspect = s3_inspect,
                                .free = s3_free,
                                .trust = s3_trust,
                                .region = s3_region,
                                .identity = s3_identity};

Store *s3_store_open(const char *url, const char *folder, const StoreConfig *config, Error *err)
{
    const char *name = url + strlen("s3://");
    g_autofree char *bucket = g_strndup(name, strcspn(name, "/"));
    if (!g_ascii_isalnum(*bucket) || bucket[strspn(bucket, BUCKET_LETTERS)] != '\0') {
        error_set(err, ERROR_USAGE, "cannot use \"%s\": it names no bucket", url);
        error_hint(err, "Write it as s3://bucket/folder.");
        return NULL;
    }
    AwsClient *client = aws_client_new("s3", bucket, &config->access, err);
    if (client == NULL)
        return NULL;
    g_autofree char *path =
        g_build_path("/", "/", name + strlen(bucket), folder != NULL ? folder : "", "/", NULL);
    const char *prefix = path + strspn(path, "/");
    S3Store *s3 = g_new(S3Store, 1);
    *s3 = (S3Store){.store = {&s3_ops, g_strdup_printf("s3://%s/%s", bucket, prefix)},
                    .client = client,
                    .prefix = g_strdup(prefix),
                    .kms_key = g_strdup(config->kms_key),
                    .trusted = !aws_client_has_custom_endpoint(client)};
    s3->bucket = g_steal_pointer(&bucket);
    return &s3->store;
}
