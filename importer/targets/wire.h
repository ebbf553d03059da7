/*
 * PostgreSQL's binary COPY format, which the server loads in half the time that CSV takes it. Only
 * the common types in their usual spelling are converted; the server's own parser judges the rest.
 */
#pragma once

#include "common/batch/csv.h"
#include "importer/targets/table.h"

typedef struct Wire Wire;

/* NULL if one of the columns has a type that is not converted. Free it with g_free. */
Wire *wire_new(TableColumn *const *columns, size_t count);

void wire_begin(GString *out);
/* Takes cells in their staged form. False, with nothing appended, if one is spelt unusually. */
bool wire_append_row(const Wire *wire, GString *out, const Cell *cells);
void wire_end(GString *out);
