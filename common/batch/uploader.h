/* Writes objects in the background, within a fixed amount of memory. Safe from any thread. */
#pragma once

#include "common/store/store.h"

typedef struct Uploader Uploader;

Uploader *uploader_new(Store *store);
/* Drops what has not begun, and waits for what has. */
void uploader_free(Uploader *uploader);

/*
 * Takes the body, waiting first for room. `sha256` may be NULL. Once any upload has failed, both
 * calls fail with its error.
 */
bool uploader_put(Uploader *uploader, const char *key, GString *body, const char *sha256,
                  Error *err);
/* Waits until all that was put before this call is in the store. */
bool uploader_wait(Uploader *uploader, Error *err);
