/*
 * The forms in which cells enter a checksum (docs/formats.md). summer.c puts a staged value into
 * its form and sum_sql.c a stored one, and the two must agree.
 */
#pragma once

#include "common/batch/shape.h"

/* The most bytes whose hex Redshift holds in one string. */
#define CHUNK_BYTES 32767
#define BUCKET_DIGITS 3
#define SUM_DIGITS 15

/* A float is scaled by a power of two, chosen where no common value lies near the next one. */
#define EXPONENT_SHIFT 0.3717
#define MANTISSA_BITS 56

typedef enum {
    FORM_PRESENCE, /* the target respells the value in a way that cannot be foreseen */
    FORM_BOOLEAN,
    FORM_NUMBER,
    FORM_LONG_NUMBER,
    FORM_REAL,
    FORM_DOUBLE,
    FORM_MOMENT,
    FORM_UUID,
    FORM_TEXT,
    FORM_PADDED,
    FORM_BINARY,
    FORM_JSON,
} Form;

Form form_of(const Column *column);
/* Whether the column takes part in choosing a row's bucket. */
bool form_picks_bucket(const Shape *shape, size_t column);
