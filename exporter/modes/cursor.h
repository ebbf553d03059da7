/*
 * Modes "timestamp" and "version". A cursor's *settled* value is one below which no row can still
 * commit. Each run reads the *window*: the rows at or above it, and those with NULL. The highest
 * value that a run sees is *pending* until every transaction that was open then has ended.
 *
 * Until a first value settles, the window is the whole table, unless the source can tell which rows
 * were written since the pending value was seen.
 */
#pragma once

#include "exporter/tables/plan.h"

/* Where the source cannot say which transactions are open, none is taken to last longer. */
#define CURSOR_BLIND_GRACE (24 * HOURS)

/*
 * Looks for the highest value, in a snapshot that ends before the one in which the window is read.
 * `position` is the stored one, or NULL. Returns an object for cursor_advance.
 */
cJSON *cursor_sight(Source *source, const TablePlan *plan, const cJSON *position, Error *err);
/*
 * The position that holds once the window has been read. `open` names the transactions that were
 * open between the two snapshots. Any argument but the plan may be NULL.
 */
cJSON *cursor_advance(const TablePlan *plan, const cJSON *position, const cJSON *sighting,
                      char *const *open);
/* The window as a Selection's condition; NULL for the whole table. */
char *cursor_window(Source *source, const TablePlan *plan, const cJSON *position);
