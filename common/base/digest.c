#include "common/base/digest.h"

#include <glib.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <stdlib.h>

void hex_encode(const void *data, size_t size, char *hex)
{
    static const char digits[] = "0123456789abcdef";
    const uint8_t *bytes = data;
    for (size_t i = 0; i < size; i++) {
        *hex++ = digits[bytes[i] >> 4];
        *hex++ = digits[bytes[i] & 15];
    }
    *hex = '\0';
}

void sha256_hex(const void *data, size_t size, char hex[SHA256_HEX_SIZE])
{
    uint8_t digest[SHA256_SIZE];
    hex_encode(SHA256(data, size, digest), sizeof digest, hex);
}

void hmac_sha256(const void *key, size_t key_size, const void *data, size_t size,
                 uint8_t mac[SHA256_SIZE])
{
    HMAC(EVP_sha256(), key, (int)key_size, data, size, mac, NULL);
}

char *random_hex(size_t size)
{
    g_autofree uint8_t *bytes = g_malloc(size);
    if (RAND_bytes(bytes, (int)size) != 1)
        abort();
    char *hex = g_malloc(2 * size + 1);
    hex_encode(bytes, size, hex);
    return hex;
}
