/*
 * Bytes set aside to be read back, in any number of lanes. Each lane keeps one block in memory;
 * full blocks go to one nameless file in TMPDIR. A Spool belongs to one thread.
 */
#pragma once

#include "common/store/store.h"

typedef struct Spool Spool;

Spool *spool_new(size_t lanes, size_t block_bytes, bool compressed);
void spool_free(Spool *spool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spool, spool_free)

bool spool_write(Spool *spool, size_t lane, const void *data, size_t size, Error *err);
/* Hands over the lane in order, in blocks that each hold whole writes. */
bool spool_read(Spool *spool, size_t lane, StoreConsumer *consume, void *context, Error *err);
/* Fails unless such a file can be made. */
bool spool_check(Error *err);
