/*
 * Reads staged files back, checking each against what its batch says of it. A file that is missing
 * or differs is ERROR_DECISION with the code DAMAGE_CODE. Safe from any thread.
 */
#pragma once

#include "common/batch/csv.h"
#include "common/batch/step.h"
#include "common/store/store.h"

#define DAMAGE_CODE "Damaged"
/* Bytes can also go wrong on the way, so one bad download proves nothing. */
#define READER_ATTEMPTS 5
/* A larger file is never held whole, and so is known to be sound only once it has been read. */
#define READER_MAX_HELD ((int64_t)32 << 20)

/* Sets that error: "<key> <what>". Returns false. */
bool reader_damage(Error *err, const char *key, const char *what);
bool reader_verify(Store *store, const StagedFile *file, Error *err);
/* The verified, still compressed bytes of a file of at most READER_MAX_HELD. */
GString *reader_fetch(Store *store, const StagedFile *file, Error *err);

/* Hands over the file's text in pieces of any size. `body` is from reader_fetch, or NULL. */
bool reader_text(Store *store, const StagedFile *file, const GString *body, StoreConsumer *consume,
                 void *context, Error *err);

/* The cells may be changed, and last until the next row. */
typedef bool RowConsumer(void *context, Cell *cells, Error *err);
/* The same row by row, each with `field_count` cells. */
bool reader_rows(Store *store, const StagedFile *file, const GString *body, const char *null_marker,
                 size_t field_count, RowConsumer *consume, void *context, Error *err);
