/*
 * A followed table's layout at one point of the stream, which may lie between two of the catalog's
 * descriptions, and the form in which it is stored.
 */
#pragma once

#include "exporter/changes/decoder.h"
#include "exporter/tables/plan.h"

/*
 * For each of the table's columns, its place in the relation or -1; the caller frees them. NULL if
 * the relation shows another layout.
 */
int *layout_match(const SourceTable *table, const Relation *relation);
/* The layout, on the way from `known` to `latest`, that the relation shows; NULL if unclear. */
TablePlan *layout_between(const Config *config, const TablePlan *known, const TablePlan *latest,
                          const Relation *relation);
/* The columns of `known`, with the name and rule of `latest` and the partitions of both. */
TablePlan *layout_refresh(const Config *config, const TablePlan *known, const TablePlan *latest);

/* `known`, with only the name and rule of `latest`. */
TablePlan *layout_rename(const Config *config, const TablePlan *known, const TablePlan *latest);

/* Holds no value, so nothing hidden reaches the store. */
cJSON *layout_to_json(const TablePlan *plan);
/* NULL if the configuration no longer selects the table, or asks for other rows or values. */
TablePlan *layout_from_json(const Config *config, const cJSON *json);
bool layout_equal(const TablePlan *a, const TablePlan *b);
