/* Decides which values Redshift can hold, and which its COPY can be trusted to load. */
#pragma once

#include "common/batch/csv.h"
#include "common/batch/type.h"

#define REDSHIFT_MAX_STRING 65535
#define REDSHIFT_MAX_ROW 4000000

typedef enum {
    FIT,
    /* Redshift can hold these, but a plain COPY may change them. */
    AWKWARD_EMPTY_BINARY,
    AWKWARD_LARGE_JSON, /* over 65,535 bytes, though no string inside is */
    /* Redshift cannot hold these. */
    UNFIT_TOO_LONG,
    UNFIT_JSON_STRING,
    UNFIT_JSON_DEPTH,
    UNFIT_NOT_FINITE,
    UNFIT_OUT_OF_RANGE,
    UNFIT_DIGITS,
    UNFIT_NUL,
} Fit;

/* `type` is a Redshift type (type_on_redshift); `value` is as staged. */
Fit fit_value(const Type *type, Cell value);
/* False if no value shorter than the type's length can fail, so that a scan is needless. */
bool fit_needs_scan(const Type *type);
/* Completes "the value ...". */
const char *fit_reason(Fit fit);
