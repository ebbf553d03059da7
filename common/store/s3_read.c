/* The S3 driver: downloads that resume where they were cut, and paged listings. */
#include "common/store/s3.h"

#include "common/aws/fault.h"
#include "common/base/clock.h"
#include "common/base/retry.h"

#include <inttypes.h>
#include <string.h>

#define LARGEST_PAGE 1000

typedef struct {
    S3Store *s3;
    StoreRead *read;
    uint64_t delivered; /* over all attempts */
    uint64_t position;  /* in the object, of this attempt's next byte */
    uint64_t size;      /* of the object; 0 if the server did not say */
    bool begun;         /* this attempt's headers have been looked at */
    bool abandoned;     /* for a reason of our own, which no retry would change */
    Error reason;
} Download;

static bool get(S3Store *s3, const char *name, AwsRequest request, AwsReply *reply, Error *err)
{
    g_autofree char *key = g_strconcat(s3->prefix, name, NULL);
    g_autofree char *doing = g_strconcat("read ", s3->store.root, name, NULL);
    request.doing = doing;
    /* Without the second, S3 calls a missing object forbidden. */
    request.permission = "s3:GetObject, and s3:ListBucket on the bucket,";
    request.method = "GET";
    request.key = key;
    return aws_call_once(s3->client, &request, reply, err);
}

static bool object_changed(const Download *download, Error *err)
{
    error_set(err, ERROR_TRANSIENT, "%s%s changed while it was being read",
              download->s3->store.root, download->read->key);
    g_strlcpy(err->code, STORE_OBJECT_CHANGED, sizeof err->code);
    return false;
}

static uint64_t number_in(const char *text)
{
    return text == NULL ? 0 : g_ascii_strtoull(text + strcspn(text, "0123456789"), NULL, 10);
}

static bool begin(Download *download, const HttpResponse *response, Error *err)
{
    StoreRead *read = download->read;
    g_autofree char *version = s3_version(http_header(response, "etag"));
    /* A server may ignore Range and start from the top. */
    download->position = number_in(http_header(response, "content-range"));
    if (download->position > download->delivered ||
        (download->delivered > 0 && strcmp(version, read->version) != 0))
        return object_changed(download, err);
    g_free(read->version);
    read->version = g_steal_pointer(&version);
    const char *sha256 = http_header(response, S3_HASH_HEADER);
    g_strlcpy(read->sha256, sha256 != NULL ? sha256 : "", sizeof read->sha256);
    read->found = download->begun = true;
    download->size = download->position + number_in(http_header(response, "content-length"));
    return store_read_admits(&download->s3->store, read, download->size, err);
}

static bool deliver(Download *download, const char *data, size_t size, Error *err)
{
    StoreRead *read = download->read;
    size_t repeated = MIN(size, download->delivered - download->position);
    download->position += size;
    if (repeated == size)
        return true;
    download->delivered = download->position;
    return store_read_admits(&download->s3->store, read, download->delivered, err) &&
           read->consume(read->context, data + repeated, size - repeated, err);
}

/* Every object has an ETag, so a body without one is somebody's error page. */
static bool is_object(const HttpResponse *response, Error *err)
{
    return http_header(response, "etag") != NULL ||
           error_set(err, ERROR_TRANSIENT, "the reply is not the object");
}

static bool on_data(void *context, const HttpResponse *response, const char *data, size_t size,
                    Error *err)
{
    Download *download = context;
    if (!download->begun && !is_object(response, err))
        return false;
    download->abandoned = (!download->begun && !begin(download, response, &download->reason)) ||
                          !deliver(download, data, size, &download->reason);
    return !download->abandoned || error_set(err, ERROR_FAILED, "abandoned");
}

static bool attempt(Download *download, Error *err)
{
    bool resuming = download->delivered > 0;
    g_autofree char *range = g_strdup_printf("bytes=%" PRIu64 "-", download->delivered);
    g_autofree char *etag = g_strdup_printf("\"%s\"", resuming ? download->read->version : "");
    const char *headers[] = {"if-match", etag, "range", range, NULL};
    AwsRequest request = {
        .headers = resuming ? headers : NULL, .sink = on_data, .context = download};
    g_auto(AwsReply) reply = {0};
    download->begun = false;
    if (get(download->s3, download->read->key, request, &reply, err))
        return download->begun || on_data(download, &reply.http, "", 0, err); /* it is empty */
    bool absent = error_has_code(err, "NoSuchKey");
    if (resuming && (absent || error_has_code(err, "PreconditionFailed"))) {
        download->abandoned = true;
        return object_changed(download, &download->reason);
    }
    if (absent)
        download->read->found = false;
    /* The last byte may have come just before the connection broke. */
    return absent || (resuming && error_has_code(err, "InvalidRange"));
}

bool s3_read(Store *store, StoreRead *read, Error *err)
{
    Download download = {.s3 = (S3Store *)store, .read = read};
    Retry retry = {0};
    for (uint64_t before = 0; !attempt(&download, err); before = download.delivered) {
        if (download.abandoned) {
            *err = download.reason;
            return false;
        }
        if (download.delivered > before)
            retry = (Retry){0};
        if (!retry_wait(&retry, err))
            return false;
    }
    return true;
}

static bool discard(G_GNUC_UNUSED void *context, const HttpResponse *response,
                    G_GNUC_UNUSED const char *data, G_GNUC_UNUSED size_t size, Error *err)
{
    return is_object(response, err);
}

bool s3_read_mark(S3Store *s3, const char *key, char **mark, Error *err)
{
    /* Not HEAD, whose errors have no body to tell an expired token from a refusal. */
    g_auto(AwsReply) reply = {0};
    Retry retry = {0};
    while (!get(s3, key, (AwsRequest){.sink = discard}, &reply, err)) {
        if (!retry_wait(&retry, err))
            return error_has_code(err, "NoSuchKey");
    }
    *mark = g_strdup(http_header(&reply.http, S3_MARK_HEADER));
    return true;
}

static bool fetch_page(S3Store *s3, const StoreListing *listing, size_t most, const char *token,
                       AwsReply *reply, Error *err)
{
    g_autofree char *prefix = g_strconcat(s3->prefix, listing->prefix, NULL);
    g_autofree char *after =
        listing->after == NULL ? NULL : g_strconcat(s3->prefix, listing->after, NULL);
    g_autofree char *page = g_strdup_printf("%zu", MIN(most, LARGEST_PAGE));
    g_autofree char *doing = g_strconcat("list ", s3->store.root, listing->prefix, NULL);
    /* clang-format off */
    const char *query[] = {"list-type", "2",
                           "encoding-type", "url",
                           "prefix", prefix,
                           "start-after", after,
                           "max-keys", page,
                           "continuation-token", token,
                           NULL};
    /* clang-format on */
    AwsRequest request = {.doing = doing,
                          .permission = "s3:ListBucket",
                          .method = "GET",
                          .query = query,
                          .xml_root = "ListBucketResult"};
    if (!aws_call(s3->client, &request, reply, err))
        return false;
    atomic_store(&s3->region_known, true);
    return true;
}

bool s3_ping(S3Store *s3, AwsReply *reply, Error *err)
{
    return fetch_page(s3, &(StoreListing){.prefix = ""}, 1, NULL, reply, err);
}

static char *listed_key(const XmlNode *item, bool encoded)
{
    g_autofree char *key = g_strdup(xml_text(item, "Key"));
    if (key == NULL || !encoded)
        return g_steal_pointer(&key);
    return g_uri_unescape_string(g_strdelimit(key, "+", ' '), NULL);
}

static void add_page(const S3Store *s3, const XmlNode *page, StoreListing *listing)
{
    bool encoded = g_strcmp0(xml_text(page, "EncodingType"), "url") == 0;
    for (guint i = 0; i < page->children->len; i++) {
        const XmlNode *item = page->children->pdata[i];
        g_autofree char *key =
            strcmp(item->name, "Contents") == 0 ? listed_key(item, encoded) : NULL;
        if (key == NULL || !g_str_has_prefix(key, s3->prefix))
            continue;
        const char *when = xml_text(item, "LastModified");
        int64_t modified = 0;
        if (when != NULL)
            clock_parse(when, &modified);
        store_listing_add(listing, key + strlen(s3->prefix),
                          (int64_t)number_in(xml_text(item, "Size")), modified,
                          s3_version(xml_text(item, "ETag")));
    }
}

bool s3_list(Store *store, StoreListing *listing, Error *err)
{
    S3Store *s3 = (S3Store *)store;
    g_autofree char *token = NULL;
    while (!store_listing_is_full(listing)) {
        g_auto(AwsReply) reply = {0};
        if (!fetch_page(s3, listing, listing->limit - listing->entries->len, token, &reply, err))
            return false;
        add_page(s3, reply.xml, listing);
        if (g_strcmp0(xml_text(reply.xml, "IsTruncated"), "true") != 0)
            break;
        const char *next = xml_text(reply.xml, "NextContinuationToken");
        if (next == NULL || g_strcmp0(next, token) == 0)
            return error_set(err, ERROR_TRANSIENT, "could not list %s%s: the pages lead nowhere",
                             store->root, listing->prefix);
        g_free(token);
        token = g_strdup(next);
    }
    return true;
}
