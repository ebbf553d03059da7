#include "common/aws/http.h"

#include "common/aws/profile.h"
#include "common/base/clock.h"
#include "common/base/stop.h"
#include "common/base/thread.h"

#include <curl/curl.h>
#include <string.h>

/* Holds the largest reply that is no object: ten full SQS messages, escaped. */
#define LARGEST_REPLY (32 << 20)
#define BUFFER_SIZE (256L << 10)
#define CONNECT_SECONDS 10L
#define SILENCE_SECONDS 30L
#define NEARBY_CONNECT_SECONDS 1L
#define NEARBY_SECONDS 5L
#define GRACE_IF_UNDER_WAY (500 * MILLISECONDS)
#define GRACE_IF_BEGUN_LATER (2 * SECONDS)

typedef struct {
    CURLM *multi; /* owns the open connections */
    CURL *easy;
} Channel;

typedef struct {
    const HttpRequest *request;
    HttpResponse *response;
    Error *err;
    bool refused; /* we ended the exchange, and `err` says why */
    char reason[CURL_ERROR_SIZE];
} Exchange;

static pthread_once_t started = PTHREAD_ONCE_INIT;
static char *ca_bundle;
static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static GQueue pool = G_QUEUE_INIT;

static void start_curl(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    ca_bundle = aws_setting("AWS_CA_BUNDLE", "ca_bundle");
}

static Channel *channel_take(void)
{
    pthread_once(&started, start_curl);
    LOCKED(&pool_lock);
    Channel *channel = g_queue_pop_head(&pool);
    if (channel == NULL) {
        channel = g_new(Channel, 1);
        *channel = (Channel){curl_multi_init(), curl_easy_init()};
    }
    return channel;
}

static void channel_return(Channel *channel)
{
    curl_easy_reset(channel->easy);
    LOCKED(&pool_lock);
    g_queue_push_head(&pool, channel);
}

static size_t on_header(char *line, size_t unit, size_t count, void *context)
{
    HttpResponse *response = ((Exchange *)context)->response;
    g_autofree char *text = g_strndup(line, unit * count);
    char *space = strchr(text, ' ');
    char *colon = strchr(text, ':');
    if (g_str_has_prefix(text, "HTTP/") && space != NULL) {
        response->status = strtol(space, NULL, 10);
        g_hash_table_remove_all(response->headers);
    } else if (colon != NULL) {
        g_hash_table_insert(response->headers, g_ascii_strdown(text, colon - text),
                            g_strdup(g_strstrip(colon + 1)));
    }
    return unit * count;
}

static bool take_body(Exchange *exchange, const char *data, size_t size)
{
    const HttpRequest *request = exchange->request;
    HttpResponse *response = exchange->response;
    if (request->sink != NULL && http_succeeded(response))
        return request->sink(request->context, response, data, size, exchange->err);
    if (response->body->len + size > LARGEST_REPLY)
        return error_set(exchange->err, ERROR_FAILED, "the reply is over %d bytes", LARGEST_REPLY);
    g_string_append_len(response->body, data, (gssize)size);
    return true;
}

static size_t on_body(char *data, size_t unit, size_t count, void *context)
{
    Exchange *exchange = context;
    exchange->refused = exchange->refused || !take_body(exchange, data, unit * count);
    return exchange->refused ? 0 : unit * count;
}

static void set_timeouts(CURL *easy, const HttpRequest *request)
{
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT,
                     request->nearby ? NEARBY_CONNECT_SECONDS : CONNECT_SECONDS);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT, request->nearby ? NEARBY_SECONDS : 0L);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, SILENCE_SECONDS + request->poll_seconds);
}

static void set_options(CURL *easy, Exchange *exchange, struct curl_slist *headers)
{
    const HttpRequest *request = exchange->request;
    curl_easy_setopt(easy, CURLOPT_URL, request->url);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "redferry/" REDFERRY_VERSION);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, exchange->reason);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, BUFFER_SIZE);
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, BUFFER_SIZE);
    if (request->body != NULL) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->size);
        curl_easy_setopt(easy, CURLOPT_POSTFIELDS, request->body);
    }
    if (request->nearby)
        curl_easy_setopt(easy, CURLOPT_NOPROXY, "*");
    if (ca_bundle != NULL) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, ca_bundle);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    set_timeouts(easy, request);
}

/* Drives the exchange to its end; false if a stop ends it first. */
static bool drive(CURLM *multi, bool long_poll, CURLcode *result)
{
    int64_t grace = stop_requested() ? GRACE_IF_BEGUN_LATER : GRACE_IF_UNDER_WAY;
    int64_t deadline = INT64_MAX;
    int running = 1;
    while (curl_multi_perform(multi, &running) == CURLM_OK && running > 0) {
        bool stopping = stop_requested();
        int64_t now = g_get_monotonic_time();
        if (stopping)
            deadline = MIN(deadline, long_poll ? now : now + grace);
        if (now >= deadline)
            return false;
        struct curl_waitfd stop = {.fd = stop_fd(), .events = CURL_WAIT_POLLIN};
        curl_multi_poll(multi, &stop, stopping ? 0 : 1, stopping ? 50 : 1000, NULL);
    }
    const CURLMsg *message = curl_multi_info_read(multi, &running);
    *result = message != NULL ? message->data.result : CURLE_RECV_ERROR;
    return true;
}

static bool transport_error(CURLcode result, const char *reason, Error *err)
{
    error_set(err, ERROR_TRANSIENT, "%s", *reason != '\0' ? reason : curl_easy_strerror(result));
    switch (result) {
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        err->kind = ERROR_FAILED;
        return error_hint(err, "If the endpoint has a private certificate authority, name its PEM "
                               "file in AWS_CA_BUNDLE.");
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
        err->kind = ERROR_FAILED;
        return error_hint(err, "Check the endpoint.");
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
        return error_hint(err, "Check the region, the endpoint and this machine's route to it.");
    default:
        return false;
    }
}

static bool check_headers(const char *const *headers, Error *err)
{
    for (; headers != NULL && *headers != NULL; headers++) {
        if (strpbrk(*headers, "\r\n") != NULL)
            return error_set(err, ERROR_USAGE, "the value for the header %.*s holds a line break",
                             (int)strcspn(*headers, ":"), *headers);
    }
    return true;
}

bool http_send(const HttpRequest *request, HttpResponse *response, Error *err)
{
    http_response_clear(response);
    response->headers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    response->body = g_string_new(NULL);
    if (!check_headers(request->headers, err))
        return false;

    Channel *channel = channel_take();
    struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
    for (const char *const *header = request->headers; header != NULL && *header != NULL; header++)
        headers = curl_slist_append(headers, *header);
    Exchange exchange = {.request = request, .response = response, .err = err};
    set_options(channel->easy, &exchange, headers);

    CURLcode result = CURLE_OK;
    curl_multi_add_handle(channel->multi, channel->easy);
    bool ended = drive(channel->multi, request->poll_seconds > 0, &result);
    curl_multi_remove_handle(channel->multi, channel->easy);
    channel_return(channel);
    curl_slist_free_all(headers);

    if (exchange.refused)
        return false;
    if (!ended)
        return error_stopped(err);
    return result == CURLE_OK || transport_error(result, exchange.reason, err);
}

void http_response_clear(HttpResponse *response)
{
    if (response->headers != NULL)
        g_hash_table_unref(response->headers);
    if (response->body != NULL)
        g_string_free(response->body, true);
    *response = (HttpResponse){0};
}

const char *http_header(const HttpResponse *response, const char *name)
{
    return response->headers == NULL ? NULL : g_hash_table_lookup(response->headers, name);
}

bool http_succeeded(const HttpResponse *response)
{
    return response->status / 100 == 2;
}

bool http_status_may_pass(long status)
{
    return status == 408 || status == 429 || (status >= 500 && status != 501);
}
