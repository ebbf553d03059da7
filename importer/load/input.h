/* A user's file, local or in S3, plain or compressed, as a stream of UTF-8 that can be read again.
 */
#pragma once

#include "common/store/store.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

typedef struct Input Input;

/* `name` is a path, "-" or an s3:// URL, which is reached as `like` says. Borrows the strings. */
Input *input_open(const char *name, const char *encoding, const StoreConfig *like, Error *err);
void input_free(Input *input);
const char *input_name(const Input *input);
/* Hands over the whole text in pieces, with no NUL and no byte order mark at its start. */
bool input_read(Input *input, StoreConsumer *consume, void *context, Error *err);
