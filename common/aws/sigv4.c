#include "common/aws/sigv4.h"

#include "common/base/clock.h"
#include "common/base/digest.h"

#include <string.h>
#include <time.h>

#define ALGORITHM "AWS4-HMAC-SHA256"

/* Orders "name:value" or "name=value" by name, so that "a" comes before "a-b". */
static int compare_names(const void *left, const void *right)
{
    const char *a = *(char *const *)left;
    const char *b = *(char *const *)right;
    size_t a_size = strcspn(a, ":=");
    size_t b_size = strcspn(b, ":=");
    int order = memcmp(a, b, MIN(a_size, b_size));
    return order != 0 ? order : (int)a_size - (int)b_size;
}

char *aws_encode_pairs(const char *const *pairs)
{
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(g_free);
    for (; pairs != NULL && pairs[0] != NULL; pairs += 2) {
        if (pairs[1] == NULL)
            continue;
        g_autofree char *name = g_uri_escape_string(pairs[0], NULL, false);
        g_autofree char *value = g_uri_escape_string(pairs[1], NULL, false);
        g_ptr_array_add(parts, g_strconcat(name, "=", value, NULL));
    }
    g_ptr_array_sort(parts, compare_names);
    g_ptr_array_add(parts, NULL);
    return g_strjoinv("&", (char **)parts->pdata);
}

/* Appends the header with its value trimmed, and each run of blanks in it as one space. */
static void append_canonical_header(GString *canonical, const char *header)
{
    size_t name_size = strcspn(header, ":") + 1;
    g_string_append_len(canonical, header, (gssize)name_size);
    g_auto(GStrv) words = g_strsplit_set(header + name_size, " \t", -1);
    const char *separator = "";
    for (char **word = words; *word != NULL; word++) {
        if (**word != '\0') {
            g_string_append_printf(canonical, "%s%s", separator, *word);
            separator = " ";
        }
    }
    g_string_append_c(canonical, '\n');
}

static void hash_request(const SigningInput *input, const GPtrArray *headers, GString *names,
                         char hash[SHA256_HEX_SIZE])
{
    g_autofree char *path = strcmp(input->service, "s3") == 0
                                ? g_strdup(input->path)
                                : g_uri_escape_string(input->path, "/", false);
    g_autoptr(GString) canonical = g_string_new(NULL);
    g_string_printf(canonical, "%s\n%s\n%s\n", input->method, path, input->query);
    for (guint i = 0; i < headers->len; i++) {
        const char *header = headers->pdata[i];
        append_canonical_header(canonical, header);
        g_string_append_printf(names, "%s%.*s", i > 0 ? ";" : "", (int)strcspn(header, ":"),
                               header);
    }
    g_string_append_printf(canonical, "\n%s\n%s", names->str, input->payload_sha256);
    sha256_hex(canonical->str, canonical->len, hash);
}

static void sign_text(const char *secret, const char *scope, const char *text,
                      char signature[SHA256_HEX_SIZE])
{
    g_autofree char *seed = g_strconcat("AWS4", secret, NULL);
    g_auto(GStrv) steps = g_strsplit(scope, "/", -1);
    uint8_t key[SHA256_SIZE];
    uint8_t mac[SHA256_SIZE];
    hmac_sha256(seed, strlen(seed), steps[0], strlen(steps[0]), key);
    for (char **step = steps + 1; *step != NULL; step++) {
        hmac_sha256(key, sizeof key, *step, strlen(*step), mac);
        memcpy(key, mac, sizeof key);
    }
    hmac_sha256(key, sizeof key, text, strlen(text), mac);
    hex_encode(mac, sizeof mac, signature);
}

void sigv4_sign(const SigningInput *input, const AwsKeys *keys, GPtrArray *headers)
{
    char stamp[TIME_TEXT_SIZE];
    time_t seconds = input->time / SECONDS;
    struct tm parts;
    (void)strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &parts));
    g_ptr_array_add(headers, g_strconcat("x-amz-date:", stamp, NULL));
    if (keys->token != NULL)
        g_ptr_array_add(headers, g_strconcat("x-amz-security-token:", keys->token, NULL));
    g_ptr_array_sort(headers, compare_names);

    g_autoptr(GString) names = g_string_new(NULL);
    char hash[SHA256_HEX_SIZE];
    hash_request(input, headers, names, hash);
    g_autofree char *scope =
        g_strdup_printf("%.8s/%s/%s/aws4_request", stamp, input->region, input->service);
    g_autofree char *text = g_strjoin("\n", ALGORITHM, stamp, scope, hash, NULL);
    char signature[SHA256_HEX_SIZE];
    sign_text(keys->secret_key, scope, text, signature);
    g_ptr_array_add(headers, g_strdup_printf("authorization:" ALGORITHM " Credential=%s/%s, "
                                             "SignedHeaders=%s, Signature=%s",
                                             keys->access_key, scope, names->str, signature));
}
