/* What the log and the status hear of the applier's work. */
#pragma once

#include "importer/apply/steps.h"

/* The tables that the books have as parked. */
void progress_restore(const Books *books);
void progress_begin(Books *books, const GArray *tasks);
void progress_commit(const GPtrArray *batches, const GArray *tasks, const Transaction *transaction);
