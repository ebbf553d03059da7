/* Whether a column of the target holds a value exactly. Both engines would round or trim some. */
#pragma once

#include "common/batch/fit.h"
#include "common/batch/shape.h"
#include "importer/targets/table.h"

/* The type that redferry would give the column; the caller frees it. */
char *exact_type_name(Engine engine, const Column *column);
/* Whether a column of type `wide` holds every value of type `narrow`. */
bool exact_holds(const Type *wide, const Type *narrow);
/* False if the target would change values in a way that exact_fit cannot foresee. */
bool exact_is_possible(const Column *column, const TableColumn *into);
/* Whether the column is narrower than the exporter took it to be, so each value needs a look. */
bool exact_needs_scan(Engine engine, const Column *column, const TableColumn *into);
/* What the target would refuse loudly may still be FIT here. */
Fit exact_fit(Engine engine, const TableColumn *into, Cell value);
