/* One action on one table, with the files that hold its rows. docs/formats.md defines each field.
 */
#pragma once

#include "common/base/digest.h"
#include "common/batch/shape.h"
#include "common/checksum/sums.h"

typedef enum { ACTION_GATHER, ACTION_REPLACE, ACTION_MERGE, ACTION_CHECK } Action;

/* What follows the table's own columns in each row. */
typedef enum {
    LAYOUT_PLAIN, /* nothing */
    LAYOUT_KEYED, /* operation; then, if `timed`, time; then, if `partial`, unchanged and origin */
    LAYOUT_COUNTED, /* a signed count */
} Layout;

#define ROW_UPSERT 'U'
#define ROW_DELETE 'D'
#define ROW_RETIRED 'R'

typedef struct {
    char *key;
    int64_t bytes, rows;
    int64_t raw_bytes;            /* before compression; 0 for UNLOAD's files */
    char sha256[SHA256_HEX_SIZE]; /* empty for UNLOAD's files, */
    char *etag;                   /* which have this instead */
    bool unfit;                   /* holds the rows that Redshift's COPY cannot be trusted with */
} StagedFile;

typedef struct {
    char *from; /* its earlier name, or NULL if the column is new */
    char *to;
    char *value; /* for a new column, what existing rows hold there, as staged; NULL for NULL */
} ColumnChange;

typedef struct {
    Action action;
    Shape *shape;
    char *copy; /* hex id of the side table that the step fills, changes or makes visible */
    Layout layout;
    bool timed;
    bool partial;
    bool fresh;                  /* no row's key can be on the target yet */
    int64_t at;                  /* when the source was so, for rows with no time of their own */
    char *old_schema, *old_name; /* the table was renamed from this */
    GPtrArray *column_changes;   /* ColumnChange, in order */
    Check *check;                /* only, and always, in a `check` */
    Scope *scope;                /* the only buckets that the copy holds; NULL for all */
    char *null_marker;
    char *manifest;   /* its key; NULL if every file is unfit or there are none */
    GPtrArray *files; /* StagedFile */
} Step;

/* Takes its own reference to the shape; `copy` may be NULL. */
Step *step_new(Action action, const Shape *shape, const char *copy);
void step_free(Step *step);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Step, step_free)

/* The id of a new copy, for the caller to free. It says whether the copy has a scope. */
char *step_new_copy_id(const Scope *scope);
/* Takes a copy of the scope, which may be NULL. */
void step_set_scope(Step *step, const Scope *scope);

StagedFile *step_add_file(Step *step, const char *key);
void step_add_column_change(Step *step, const char *from, const char *to, const char *value);
/* How many fields each row has. */
size_t step_field_count(const Step *step);
int64_t step_rows(const Step *step);
int64_t step_raw_bytes(const Step *step);

void staged_file_to_json(const StagedFile *file, cJSON *json);
bool step_add_file_from_json(Step *step, const cJSON *json, Error *err);
/* The shape is kept apart, since steps share it. */
cJSON *step_to_json(const Step *step);
Step *step_from_json(const cJSON *json, const Shape *shape, Error *err);
