/* Decides how a table's definition follows its shape. */
#pragma once

#include "importer/plan/plan.h"

/* What is known of a table from the last step that was applied to it. */
typedef struct {
    const char *signature; /* of that step's shape; NULL if there was none */
    bool made;             /* by redferry, and not by its user */
} Precedent;

/* A digest of `keep`, the key, and each column's name and type. */
const char *define_signature(Plan *plan, const Shape *shape);
/* Whether rows were told apart in another way before. */
bool define_key_changed(Plan *plan, const Shape *shape, Precedent before);
/* Brings an existing table up to date for a `merge` or a `replace`. */
bool plan_define(Plan *plan, Table *table, const Step *step, Precedent before, Error *err);
/* Creates or adapts a side table, with the types that `table` will have once it holds the copy. */
bool plan_define_side(Plan *plan, Table *side, const Table *table, const Shape *shape,
                      Precedent before, Error *err);
