/* Requests to the exporter, left under requests/ and removed once a batch has taken them up. */
#pragma once

#include "common/base/json.h"
#include "common/checksum/sums.h"
#include "common/store/store.h"

typedef enum { REQUEST_RESYNC, REQUEST_RECOVER, REQUEST_VERIFY } RequestKind;

typedef struct {
    char *id; /* sorts by time */
    RequestKind kind;
    char **tables; /* labels (see shape_label) of source or target tables; NULL for all */
    int64_t after; /* recover: the ledger's batch, which the base batch must follow */
    bool repair;   /* verify: the importer is to ask for whatever differs */
    Scope *scope;  /* verify: buckets to send again first; may be NULL */
} Request;

/* With a new id. */
Request *request_new(RequestKind kind, char *const *tables);
void request_free(Request *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Request, request_free)

bool request_post(Store *store, const Request *request, Error *err);
/* Request items, oldest first. One that cannot be read is logged and passed over. */
GPtrArray *request_list(Store *store, Error *err);
char *request_key(const char *id);
