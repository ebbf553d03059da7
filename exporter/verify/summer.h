/*
 * Works out from staged rows the sums that a right target would find. The exporter does not know
 * the target, so it keeps them for each engine and each spelling of JSON. Belongs to one thread.
 */
#pragma once

#include "common/batch/csv.h"
#include "common/batch/shape.h"
#include "common/checksum/sums.h"

typedef struct Summer Summer;

Summer *summer_new(const Shape *shape, size_t bucket_count);
void summer_free(Summer *summer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Summer, summer_free)

void summer_add(Summer *summer, const Cell *cells);
/* Adds the sums of rows that every target stores as they are. */
void summer_add_buckets(Summer *summer, const Bucket *buckets);
/* Sets the check's sums. */
void summer_finish(const Summer *summer, Check *check);
/* The bucket that a target of this engine puts the row in. A keyed row needs only its key. */
size_t summer_bucket(Summer *summer, const Cell *cells, Engine engine);
