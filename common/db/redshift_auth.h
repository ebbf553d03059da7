/* How Redshift is to reach the bucket, in COPY and UNLOAD. */
#pragma once

#include "common/store/store.h"

/*
 * Appends " IAM_ROLE ..." or, with no `iam_role`, the store's current keys, which the log masks;
 * then " REGION ...". Ask anew for each statement. `role` is "source" or "target". A store that is
 * a directory is ERROR_USAGE.
 */
bool redshift_append_auth(GString *sql, const DatabaseConfig *config, const char *role,
                          Store *store, Error *err);
/* That last refusal alone. */
bool redshift_reaches(Store *store, const char *role, Error *err);
