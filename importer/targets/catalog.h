/* Reads either engine's catalog. */
#pragma once

#include "importer/targets/table.h"

/* Fills in a new Table, if the target has one of that name. */
bool catalog_describe(Db *db, Table *table, Error *err);
