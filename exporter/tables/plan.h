/*
 * How one source table is exported: its rule applied to its description. Immutable,
 * reference-counted and safe from any thread.
 */
#pragma once

#include "exporter/sources/source.h"

typedef struct {
    SourceTable *table;
    Mode mode;
    char *label;        /* of the target table, by which state and reports know it */
    char *source_label; /* of the source table */
    Error *problem;     /* why it cannot be exported; then nothing below is set */

    Shape *shape;
    size_t *columns; /* for each of the shape's columns, its index in the table */
    bool *masked;    /* likewise */
    bool any_masked;
    bool any_hidden; /* masked or left out by the rule */
    const char *mask_key;
    /* Changes when the configuration asks for other rows or values, which needs a new copy. */
    char definition[SHA256_HEX_SIZE];
} TablePlan;

TablePlan *plan_new(const Config *config, const SourceTable *table, Mode mode);
TablePlan *plan_ref(const TablePlan *plan);
void plan_unref(TablePlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TablePlan, plan_unref)

/* Before a plan is shared: gives it a problem, for the caller to fill in with error_set. */
Error *plan_refuse(TablePlan *plan);
/* All of the plan's columns, in the shape's order, and still unmasked. */
Selection plan_selection(const TablePlan *plan);

typedef enum { EXPOSURE_NONE, EXPOSURE_MASKED, EXPOSURE_PLAIN } Exposure;
Exposure rule_exposure(const TableRule *rule, const char *column);
