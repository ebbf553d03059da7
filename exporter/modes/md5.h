/* MD5s of rows and keys. They tell versions of a row apart, and guard against nobody. */
#pragma once

#include "common/batch/csv.h"

/* NULL in the CSV that is hashed. A value that begins with a backslash is quoted, so none is this.
 */
#define NULL_TEXT cell_of("\\N", 2)

typedef struct {
    uint64_t halves[2];
} Digest;

/* GLib's, because OpenSSL has no MD5 in FIPS mode. */
static inline Digest md5_of(GChecksum *md5, const char *data, size_t size)
{
    Digest digest;
    gsize length = sizeof digest;
    g_checksum_reset(md5);
    g_checksum_update(md5, (const guchar *)data, (gssize)size);
    g_checksum_get_digest(md5, (guint8 *)&digest, &length);
    return digest;
}
