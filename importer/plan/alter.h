/* Statements that change a table's definition, each in the way that its engine allows. */
#pragma once

#include "importer/plan/plan.h"

/* A column's new definition. */
typedef struct {
    TableColumn *column;
    const char *type_name;
    bool not_null;
    bool discards; /* the table has been emptied, so no value needs converting */
} Redefinition;

/* `value` is what existing rows get, as staged, or NULL. Fails if the column cannot hold it. */
bool plan_add_column(Plan *plan, Table *table, const char *name, const char *type_name,
                     const char *value, Error *err);
void plan_rename_column(Plan *plan, Table *table, TableColumn *column, const char *name);
/*
 * Takes Redefinition items. Redshift can change a distribution or sort key only by making the table
 * anew from `shape`, which this refuses to do unless `may_rebuild`.
 */
bool plan_redefine(Plan *plan, Table *table, const Shape *shape, const GArray *changes,
                   bool may_rebuild, Error *err);
/* `to` must not exist. */
void plan_move(Plan *plan, Table *from, Table *to, const Shape *shape);
