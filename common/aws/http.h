/*
 * One HTTP exchange over libcurl, with TLS verified and no redirect followed.
 *
 * Connections wait in a process-wide pool, so a thread owns nothing between calls, and libcurl
 * starts on first use. Once a stop is requested an exchange has only a moment left: enough to
 * write a last status, too little to hold up the exit. Safe from any thread.
 */
#pragma once

#include "common/base/error.h"

typedef struct {
    long status;         /* 0 if no reply began */
    GHashTable *headers; /* by lower-case name */
    GString *body;       /* empty if it went to a sink */
} HttpResponse;

typedef bool HttpSink(void *context, const HttpResponse *response, const char *data, size_t size,
                      Error *err);

typedef struct {
    const char *method;
    const char *url;
    const char *const *headers; /* "name:value", ending in NULL */
    const void *body;           /* sent from where it lies */
    size_t size;
    HttpSink *sink; /* takes the body of a 2xx reply */
    void *context;
    int poll_seconds; /* a long poll: the server may be silent this long, and a stop ends it */
    bool nearby;      /* a metadata service: no proxy, and short timeouts */
} HttpRequest;

void http_response_clear(HttpResponse *response);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HttpResponse, http_response_clear)

/* True for any whole reply, whatever its status. Replaces what `response` held. */
bool http_send(const HttpRequest *request, HttpResponse *response, Error *err);
const char *http_header(const HttpResponse *response, const char *name);
bool http_succeeded(const HttpResponse *response);
/* Whether a server that gave this status may give a better one later. */
bool http_status_may_pass(long status);
