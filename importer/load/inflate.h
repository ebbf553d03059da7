/* Decompresses a stream of gzip members or zstd frames; any other bytes pass as they are. */
#pragma once

#include "common/store/store.h"

typedef struct Inflater Inflater;

Inflater *inflater_new(StoreConsumer *consume, void *context);
void inflater_free(Inflater *inflater);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inflater, inflater_free)

/* A StoreConsumer, whose context is the Inflater. */
bool inflater_write(void *inflater, const char *data, size_t size, Error *err);
/* Fails if the stream was cut short. */
bool inflater_finish(Inflater *inflater, Error *err);
