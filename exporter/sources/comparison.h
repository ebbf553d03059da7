/*
 * One comparison of a table's rows with the digests that the last run kept of them. The exporter
 * can make it for any source; a warehouse may make it itself.
 */
#pragma once

#include "exporter/sources/source.h"

struct Comparison {
    Selection selection; /* has the shape's columns */
    const Shape *shape;  /* has a key */
    unsigned sent;       /* OPERATION_INSERT for rows with a new key, OPERATION_UPDATE for others */
    bool finds_vanished; /* a key that is no longer among the rows is deleted */
    bool reads_outside;  /* so is the key of a row that fails the rule's `where` */

    Store *store;
    const Step *earlier; /* the files of digests; it may have none */
    Step *later;         /* gets the new ones, under `folder`, if `differs` */
    const char *folder;
    bool differs;

    StagingArea *area;
    GPtrArray *steps; /* gets `merge` steps; NULL if only the digests are wanted */
};

/* Whether vanished keys are to be deleted, given that this many of the earlier ones are left. */
static inline bool comparison_deletes(const Comparison *comparison, int64_t surviving)
{
    return comparison->finds_vanished &&
           (surviving > 0 || (comparison->shape->operations & OPERATION_TRUNCATE) != 0);
}

/* `fault` is one of the two below. Returns false. */
static inline bool comparison_refuse_key(const char *fault, Error *err)
{
    error_set(err, ERROR_USAGE, "its key does not tell its rows apart: %s", fault);
    return error_hint(err, "Mend those rows, name other columns with key, or set mode = \"full\".");
}

#define KEY_REPEATS "two rows have the same one"
#define KEY_HAS_NULL "a row has NULL there"
