/*
 * A table as the target should have it: name, columns and identity. Whoever makes a Shape fills it
 * in; once shared it is immutable, reference-counted and safe from any thread.
 */
#pragma once

#include "common/base/json.h"
#include "common/batch/type.h"
#include "common/config/config.h"

#define SHAPE_MAX_COLUMNS 1600

typedef struct {
    char *name;
    Type type;
    bool has_override; /* the user's `types` names one */
    Type override;
    bool not_null;  /* beyond the key; only a Redshift source sets this and what follows */
    char *encoding; /* lower-case letters and digits */
    bool identity;
    int64_t identity_seed, identity_step;
} Column;

typedef enum { DIST_DEFAULT, DIST_AUTO, DIST_EVEN, DIST_KEY, DIST_ALL } DistStyle;

typedef struct {
    char *schema; /* "" if the source has none */
    char *name;
    bool schema_chosen; /* by `as`, which outranks target.schema */
    Column *columns;
    size_t column_count;
    size_t *key; /* indexes into columns; none for a table whose rows are counted */
    size_t key_count;
    Keep keep;
    unsigned operations;
    char *cursor; /* a column; a row never replaces one that has a greater value there */
    DistStyle diststyle;
    char *distkey;
    char **sortkey;
    bool interleaved;
} Shape;

/* Has room for this many columns, and as many key columns; both counts start at 0. */
Shape *shape_new(const char *schema, const char *name, size_t room);
Column *shape_add_column(Shape *shape, const char *name, Type type);
Shape *shape_ref(const Shape *shape);
void shape_unref(Shape *shape);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shape, shape_unref)

/* The column's index, or -1. */
int shape_find(const Shape *shape, const char *column);
bool shape_is_key(const Shape *shape, size_t column);
bool shape_equal(const Shape *a, const Shape *b);
/* "schema.name", for messages, status and requests; the caller frees it. */
char *shape_label(const Shape *shape);
char *table_label(const char *schema, const char *name);
/* The override, if there is one. */
const Type *column_target_type(const Column *column);

cJSON *shape_to_json(const Shape *shape);
Shape *shape_from_json(const cJSON *json, Error *err);
