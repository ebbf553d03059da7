/* Takes rows into a Redshift table through files under the store's load/ folder and one COPY. */
#pragma once

#include "common/batch/csv.h"
#include "importer/targets/target.h"

typedef struct Upload Upload;

/* Borrows both. Every value must fit its column. */
Upload *upload_new(Target *target, const Table *table);
/* Removes the files, and those that a killed load left behind. Accepts NULL. */
void upload_free(Upload *upload);

bool upload_row(Upload *upload, const Cell *cells, Error *err);
bool upload_finish(Upload *upload, Error *err);
