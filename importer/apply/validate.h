/* Checks steps' objects in the store against their batch. Damage is as reader.h has it. */
#pragma once

#include "importer/apply/schedule.h"

/* Its manifest and its files. */
bool validate_task(Store *store, const Task *task, Error *err);
/* Checks the manifests of the Task items, and with `files` their files too. */
bool validate_tasks(Store *store, const GArray *tasks, bool files, const Task **failed, Error *err);
