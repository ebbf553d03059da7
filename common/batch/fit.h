/* Decides which values Redshift can hold, and which its COPY can be trusted to load. */
#pragma once

#include "common/batch/csv.h"
#include "common/batch/shape.h"

#define REDSHIFT_MAX_STRING 65535
#define REDSHIFT_MAX_ROW 4000000

typedef enum {
    FIT,
    AWKWARD_EMPTY_BINARY, /* Redshift can hold it, but a plain COPY may load NULL */
    /* Redshift cannot hold these. */
    UNFIT_TOO_LONG,
    UNFIT_JSON_STRING,
    UNFIT_JSON_DEPTH,
    UNFIT_NOT_FINITE,
    UNFIT_OUT_OF_RANGE,
    UNFIT_DIGITS,
    UNFIT_NUL,
    UNFIT_PADDED,
    UNFIT_ROW,
} Fit;

/* `type` is a Redshift type (type_on_redshift); `value` is as staged. */
Fit fit_value(const Type *type, Cell value);
/* What PostgreSQL would round or refuse, in a column narrower than the source's. */
Fit fit_on_postgres(const Type *type, Cell value);
/* The longest cell outside the key, if the row is too long for Redshift; otherwise -1. */
int fit_cell_to_shed(const Shape *shape, const Cell *row);
/* False if no value shorter than the type's length can fail, so that a scan is needless. */
bool fit_needs_scan(const Type *type);
/* Completes "the value ...". */
const char *fit_reason(Fit fit);
