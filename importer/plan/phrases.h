/*
 * Pieces of SQL in either dialect. `of`, `a` and `b` are quoted table names or aliases. Redshift
 * allows no alias on a table that is deleted from, so the table being changed goes by its name.
 */
#pragma once

#include "importer/plan/plan.h"

/* A list that grows by one formatted item at a time. Start from {.separator = ...}. */
typedef struct {
    const char *separator;
    GString *text;
} List;

void list_add(List *list, const char *format, ...) G_GNUC_PRINTF(2, 3);
const char *list_end(Plan *plan, List *list);

const char *phrase_cell(Plan *plan, const char *of, const TableColumn *column);
/* The columns that take values; unqualified if `of` is NULL. */
const char *phrase_columns(Plan *plan, const Binding *binding, const char *of);
const char *phrase_key(Plan *plan, const Binding *binding, const char *of);
/* The same for GROUP BY and PARTITION BY, keeping apart keys that Redshift takes for equal. */
const char *phrase_key_groups(Plan *plan, const Binding *binding, const char *of);
/* And for an index on PostgreSQL, which then serves phrase_equal. */
const char *phrase_key_for_index(Plan *plan, const Binding *binding);
/* Two values of this key column are the same. */
const char *phrase_equal(Plan *plan, const TableColumn *column, const char *a, const char *b);
const char *phrase_same_key(Plan *plan, const Binding *binding, const char *a, const char *b);
/* One value, never NULL, that two rows share only if all their cells are the same. */
const char *phrase_fingerprint(Plan *plan, const Binding *binding, const char *of);
const char *phrase_same_row(Plan *plan, const Binding *binding, const char *a, const char *b);
/* "c = of.c, ..." for the columns outside the key; NULL if there are none. */
const char *phrase_assignments(Plan *plan, const Binding *binding, const char *of);
/* "INSERT INTO table (columns marks)", ready for a SELECT. `marks` is "" or begins with a comma. */
const char *phrase_insert(Plan *plan, const Binding *binding, const char *marks);

/* The cursor, in a form that can be ordered. */
const char *phrase_cursor(Plan *plan, const Binding *binding, const char *of);
/* False for a date after `at`, which is a mistake and must not outrank its correction. */
const char *phrase_cursor_is_past(Plan *plan, const Binding *binding, const char *of, int64_t at);

/* The value as the text that would be staged for it. */
const char *phrase_as_text(Plan *plan, const TableColumn *column, const char *value);
/* A staged value, or NULL, as a constant of the column's type. */
const char *phrase_value(Plan *plan, const TableColumn *column, const char *staged);
const char *phrase_time(Plan *plan, int64_t time);
