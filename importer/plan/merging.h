/* What the files that plan a `merge` share. */
#pragma once

#include "importer/plan/merge.h"
#include "importer/plan/phrases.h"

/* An alias, and the stage's own columns. */
#define W "_redferry_w"
#define OPERATION "_redferry_operation"
#define TIME "_redferry_time"
#define UNCHANGED "_redferry_unchanged"
#define ORIGIN "_redferry_origin_%zu"
#define SERIAL "_redferry_serial"
#define COUNT "_redferry_count"

typedef struct {
    Plan *plan;
    const Binding *binding;
    const Step *step;
    const char *table;    /* with its schema */
    const char *t;        /* and without, as its columns are named */
    const char *s;        /* the stage */
    const char *same_key; /* of the two */
    const char *operation, *time;
} Merge;

/* Narrows a match on the key to the row that now stands for it. */
const char *merge_and_latest(const Merge *m);
/* `comparison` is "=" or "<>". */
const char *merge_operation_is(const Merge *m, const char *comparison, char operation);

/* Whether PostgreSQL's ON CONFLICT, which finds each row only once, means the same as the key. */
bool merge_conflicts_on_key(const Binding *binding);

/* Leaves no row in the stage that has unchanged cells. */
void merge_resolve_unchanged(const Merge *m);
void merge_keeping_history(const Merge *m, bool again);
void merge_counted(const Merge *m, StageFacts facts);
