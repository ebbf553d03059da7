/* Replaces the values of `mask_columns` with their keyed hashes. A Masker belongs to one thread. */
#pragma once

#include "exporter/tables/plan.h"

typedef struct Masker Masker;

/* Borrows the plan. */
Masker *masker_new(const TablePlan *plan);
void masker_free(Masker *masker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Masker, masker_free)

/* Takes a row in the shape's order. The result, which may be that row, lasts until the next call.
 */
const Cell *masker_row(Masker *masker, const Cell *cells);
Cell masker_cell(Masker *masker, size_t column, Cell value);
