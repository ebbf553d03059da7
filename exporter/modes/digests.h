/* The files under state/ in which a table's digests are kept, and their place in the state. */
#pragma once

#include "common/batch/step.h"
#include "common/store/store.h"

/* A folder that nothing else uses. */
char *digests_new_folder(void);
cJSON *digests_to_json(const Step *digests);
/* Adds the files to the step. NULL lists none. */
bool digests_from_json(const cJSON *json, Step *digests, Error *err);
/* Removes every file that no table's record lists under "digests". */
bool digests_sweep(Store *store, const cJSON *records, Error *err);
