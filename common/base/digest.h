/* Hashes, hex and random names. Text results are lower-case hex with a terminator. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define SHA256_SIZE 32
#define SHA256_HEX_SIZE (2 * SHA256_SIZE + 1)

/* Writes 2 * size digits and a terminator. */
void hex_encode(const void *data, size_t size, char *hex);
void sha256_hex(const void *data, size_t size, char hex[SHA256_HEX_SIZE]);
void hmac_sha256(const void *key, size_t key_size, const void *data, size_t size,
                 uint8_t mac[SHA256_SIZE]);
/* Returns 2 * size unpredictable digits; the caller frees them. */
char *random_hex(size_t size);
