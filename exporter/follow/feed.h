/* Carries one table's changes, in one layout, from the decoder through filter and masks to a Lane.
 */
#pragma once

#include "common/db/db.h"
#include "exporter/changes/compactor.h"
#include "exporter/tables/plan.h"

typedef struct Feed Feed;

/* Refers to the plan, whose shape the lane gets. Borrows `db` for the plan's `where`. */
Feed *feed_new(Compactor *compactor, Db *db, const TablePlan *plan, LaneOptions lane);
/* Drops what it has not emitted. */
void feed_free(Feed *feed);

/* From now on, passes only what lies in the scope, which may be NULL. */
void feed_set_scope(Feed *feed, const Scope *scope);
/* Whether a row has entered the scope without all of its cells. */
bool feed_lacks_cells(const Feed *feed);

/* `places` come from layout_match. */
bool feed_add(Feed *feed, const int *places, const Change *change, Error *err);
bool feed_truncate(Feed *feed, int64_t time, Error *err);
/* Passes on to the lane what waits in the filter. */
bool feed_drain(Feed *feed, Error *err);
bool feed_flush(Feed *feed, Error *err);

/* The staged form of one value of the shape's column, or NULL for NULL; the caller frees it. */
char *feed_stage_text(Feed *feed, size_t column, const char *text);
