/* Statements that make a table or its key. */
#pragma once

#include "importer/plan/plan.h"

/* Adds one of the shape's columns to a Table that is yet to be created. */
TableColumn *create_column(Plan *plan, Table *table, const Shape *shape, size_t column,
                           const char *type_name);
/* Gives an absent Table the shape's columns, and those that `keep` adds. */
void create_columns(Plan *plan, Table *table, const Shape *shape);
/* The names of the columns that `keep` adds, ending with NULL. */
const char *const *create_marks(Keep keep);

typedef enum {
    CREATE_TARGET, /* with all that the shape says of encodings, identity and sorting */
    CREATE_SIDE,
    CREATE_TEMPORARY,
} CreateKind;

/* Creates the Table as it stands. */
void plan_create(Plan *plan, Table *table, const Shape *shape, CreateKind kind);
/* For a staging table, where compressing long values would take most of the time. */
void plan_plain_storage(Plan *plan, const Table *table);
/* On PostgreSQL. With `unique` false, retired rows may repeat a key or lack one. */
void plan_add_key(Plan *plan, const Binding *binding, bool unique);
/* On PostgreSQL, for a side table that has been moved into place. */
void plan_not_null(Plan *plan, const Binding *binding);
void plan_drop_key(Plan *plan, Table *table);
/* On Redshift, gives `to` the grants that `from` has. */
void plan_copy_grants(Plan *plan, const Table *from, const Table *to);
