#include "common/report/metrics.h"

#include <errno.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

#define MOST_CONNECTIONS 32U
#define IDLE_SECONDS 10U

static unsigned write_page(const MetricsPages *pages, const char *method, const char *path,
                           GString *body)
{
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return MHD_HTTP_METHOD_NOT_ALLOWED;
    if (strcmp(path, "/metrics") == 0)
        return pages->metrics(body);
    if (strcmp(path, "/health") == 0 || strcmp(path, "/healthz") == 0)
        return pages->health(body);
    g_string_append(body, "There are /metrics and /health.\n");
    return MHD_HTTP_NOT_FOUND;
}

static enum MHD_Result answer(void *pages, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version G_GNUC_UNUSED,
                              const char *upload G_GNUC_UNUSED, size_t *upload_size G_GNUC_UNUSED,
                              void **state G_GNUC_UNUSED)
{
    g_autoptr(GString) body = g_string_new(NULL);
    unsigned code = write_page(pages, method, path, body);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body->len, body->str, MHD_RESPMEM_MUST_COPY);
    MHD_add_response_header(response, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    enum MHD_Result queued = MHD_queue_response(connection, code, response);
    MHD_destroy_response(response);
    return queued;
}

/* The library could open the socket, but would not say why it failed. */
static int listen_on(const char *address, int64_t port)
{
    g_autofree char *service = g_strdup_printf("%" PRId64, port);
    struct addrinfo wanted = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    if (getaddrinfo(address, service, &wanted, &found) != 0)
        return -EADDRNOTAVAIL;
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool listening = fd >= 0 &&
                     setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                     bind(fd, found->ai_addr, found->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0;
    int cause = errno;
    freeaddrinfo(found);
    if (!listening && fd >= 0)
        close(fd);
    return listening ? fd : -cause;
}

MetricsServer *metrics_serve(const char *address, int64_t port, const MetricsPages *pages,
                             Error *err)
{
    int fd = listen_on(address, port);
    MetricsServer *server =
        fd < 0 ? NULL
               : MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer,
                                  (void *)pages, MHD_OPTION_LISTEN_SOCKET, fd,
                                  MHD_OPTION_CONNECTION_LIMIT, MOST_CONNECTIONS,
                                  MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    if (server == NULL) {
        error_set(err, ERROR_FAILED, "cannot serve metrics on %s port %" PRId64 ": %s", address,
                  port, g_strerror(fd < 0 ? -fd : errno));
        error_hint(err, "Choose another address or port in the metrics group.");
    }
    return server;
}

void metrics_stop(MetricsServer *server)
{
    MHD_stop_daemon(server);
}
