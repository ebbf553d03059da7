/* Decides, before anything is read, what becomes of each step of some batches. */
#pragma once

#include "importer/apply/books.h"

/* A step that failed, under target.on_table_error = "park", or any `check` that did. */
typedef struct {
    int64_t batch;
    guint step;
    char why[sizeof((Error){0}).message];
} Setback;

typedef struct {
    const Batch *batch;
    guint place;
    const Step *step;
    const char *park; /* if not NULL, the step is not applied, and, unless it is a `check`, its
                         table is parked for this */
} Task;

/*
 * Task items. The steps of parked tables and of spoiled copies are left out. `setbacks` may be
 * NULL.
 */
GArray *schedule_tasks(Books *books, const GPtrArray *batches, const GArray *setbacks);
/* Whether a step changes what the table's readers see. */
bool step_is_visible(const Step *step);
