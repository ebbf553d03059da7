/* Prometheus's text format, and the HTTP server that offers it beside a health check. */
#pragma once

#include "common/report/status.h"

typedef struct MHD_Daemon MetricsServer;

/* Appends the page and returns its HTTP status. Called on the server's thread. */
typedef unsigned MetricsPage(GString *body);

typedef struct {
    MetricsPage *metrics;
    MetricsPage *health;
} MetricsPages;

MetricsServer *metrics_serve(const char *address, int64_t port, const MetricsPages *pages,
                             Error *err);
void metrics_stop(MetricsServer *server);

void metrics_print(GString *out, const Config *config, Side side, const Status *status);
