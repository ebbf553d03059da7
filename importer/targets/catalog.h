/* Reads either engine's catalog. */
#pragma once

#include "importer/targets/table.h"

/* Fills in those of some new Tables, keyed by their `sql`, that the target has. */
bool catalog_describe(Db *db, GHashTable *tables, Error *err);
