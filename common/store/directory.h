/* What the files of the directory driver share. */
#pragma once

#include "common/store/folders.h"

#include <stdatomic.h>

typedef struct {
    Store store;
    atomic_bool swept; /* of what killed writers left behind */
} DirectoryStore;

bool directory_write(Store *store, const StoreWrite *write, bool *written, Error *err);
bool directory_remove(Store *store, const char *const *keys, size_t count, Error *err);
