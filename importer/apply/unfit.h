/* Values that their column cannot hold: a stop, or a place in redferry.unfit_values. */
#pragma once

#include "importer/apply/rows.h"
#include "importer/targets/bulk.h"
#include "importer/targets/exact.h"

/* Whether this value may be set aside; if not, `err` names column, key and fix. */
bool unfit_is_allowed(const Target *target, const RowLoad *load, const Cell *row, size_t column,
                      Fit fit, Error *err);
/* Writes the whole value, opening `*keeper` if it is NULL. */
bool unfit_keep(Target *target, const RowLoad *load, const Cell *row, size_t column, Fit fit,
                Bulk **keeper, Error *err);
