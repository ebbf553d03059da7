/*
 * The planner turns a step into statements. It reads no database: it is given Tables, and keeps
 * them true to what its statements will do.
 */
#pragma once

#include "common/batch/step.h"
#include "importer/targets/table.h"

#define DELETED_AT "_deleted_at"
#define VALID_FROM "_valid_from"
#define VALID_TO "_valid_to"

/* How many of the rows that have unchanged cells a statement updates. */
typedef enum { RESOLVES_NONE, RESOLVES_SOME, RESOLVES_THE_REST } Resolving;

typedef struct {
    const char *sql;
    bool outside; /* Redshift refuses it inside a transaction; it is safe to repeat */
    Resolving resolves;
    /* Then `sql` is a query for privileges and grantees, which are to be granted on this table. */
    const char *grants_on;
} Statement;

typedef struct {
    Engine engine;
    bool folds_names;
    bool large_values;  /* Redshift: compare rows in a slower way that takes values over 64 kB */
    GArray *statements; /* Statement */
    GPtrArray *memory;
} Plan;

Plan *plan_new(Engine engine, bool folds_names);
void plan_free(Plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

/* The result lasts until the next statement is added. */
Statement *plan_add(Plan *plan, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Every string that the planner returns belongs to the plan. */
const char *plan_own(Plan *plan, char *text);
const char *plan_text(Plan *plan, const char *format, ...) G_GNUC_PRINTF(2, 3);
const char *plan_quote(Plan *plan, const char *name);
/* The name as the target stores it. */
const char *plan_fold(Plan *plan, const char *name);

/* A shape's columns, as found in one table. */
typedef struct {
    const Shape *shape;
    Table *table;
    Keep keep;             /* a side table is a mirror, whatever the shape says */
    TableColumn **columns; /* one for each of the shape's */
    bool has_extras;       /* the table has further columns, whose values a change should keep */
    bool has_computed;
} Binding;

/* Fails, naming the column, if one is missing or of a type that would change values. */
bool plan_bind(Plan *plan, const Shape *shape, Table *table, Keep keep, Binding *binding,
               Error *err);
/* Whether a copy of this shape takes the place of every row. */
bool shape_is_mirror(const Shape *shape);
