/* The checks that set-up makes before it changes anything, and that `check` makes instead. */
#pragma once

#include "exporter/follow/publication.h"
#include "exporter/follow/slot.h"

/* Fails, with ERROR_DECISION, unless the slot goes on exactly where the store's batches end. */
bool inspect_continuity(Db *db, Db *replication, const Config *config, const Slot *slot,
                        const ServerIdentity *server, const Origin *origin, Error *err);
/* Fails unless a pipeline can begin on this slot at `start`. */
bool inspect_start(const Config *config, const Slot *slot, const char *start,
                   const ServerIdentity *server, Error *err);
/* Returns the plans of mode "cdc", each with a problem unless it can be published and followed. */
GPtrArray *inspect_tables(Db *db, const Config *config, const Capture *capture,
                          const GPtrArray *plans, ProblemReport *report, void *context, Error *err);
/* All of the above, and the server's settings. Tables' problems are left in their plans. */
bool inspect_capture(Source *source, Store *store, const GPtrArray *plans, ProblemReport *report,
                     void *context, Error *err);
