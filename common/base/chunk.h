/* Sixteen bytes that the compiler compares at once. A comparison gives -1 where it holds, else 0.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define CHUNK 16
typedef signed char Chunk __attribute__((vector_size(CHUNK)));

static inline Chunk chunk_at(const char *data)
{
    Chunk bytes;
    memcpy(&bytes, data, CHUNK);
    return bytes;
}

static inline bool chunk_any(Chunk hits)
{
    uint64_t halves[2];
    memcpy(halves, &hits, CHUNK);
    return (halves[0] | halves[1]) != 0;
}

static inline bool chunk_is_odd(Chunk hits)
{
    uint64_t halves[2];
    memcpy(halves, &hits, CHUNK);
    return __builtin_parityll((halves[0] ^ halves[1]) & UINT64_C(0x0101010101010101)) != 0;
}
