#include "common/aws/providers.h"

#include "common/base/clock.h"
#include "common/base/log.h"

#include <string.h>

void aws_keys_clear(AwsKeys *keys)
{
    g_free(keys->access_key);
    g_free(keys->secret_key);
    g_free(keys->token);
    *keys = (AwsKeys){0};
}

void grant_clear(Grant *grant)
{
    aws_keys_clear(&grant->keys);
    *grant = (Grant){0};
}

/* A key that was pasted, or read from a file, often brings a blank or a newline along. */
static char *trimmed(const char *text)
{
    g_autofree char *copy = g_strstrip(g_strdup(text != NULL ? text : ""));
    return *copy == '\0' ? NULL : g_steal_pointer(&copy);
}

bool grant_set(Grant *grant, const char *origin, const char *access_key, const char *secret_key,
               const char *token, const char *expiration, Error *err)
{
    grant_clear(grant);
    grant->keys = (AwsKeys){trimmed(access_key), trimmed(secret_key), trimmed(token)};
    log_add_secret(grant->keys.secret_key);
    log_add_secret(grant->keys.token);
    if (grant->keys.access_key == NULL || grant->keys.secret_key == NULL)
        return error_set(err, ERROR_USAGE, "%s gives no %s", origin,
                         grant->keys.access_key == NULL ? "access key id" : "secret access key");
    if (g_regex_match_simple("[^!-~]|[\"']", grant->keys.access_key, G_REGEX_RAW, 0)) {
        error_set(err, ERROR_USAGE,
                  "%s gives an access key id with a blank, a quote or a non-ASCII character",
                  origin);
        return error_hint(err,
                          "Write the keys bare, with no quotes and no comment on their lines.");
    }
    if (expiration != NULL && !clock_parse(expiration, &grant->expires))
        return error_set(err, ERROR_USAGE, "%s gives an expiry time that is not ISO 8601", origin);
    return true;
}

char *read_token_file(const char *path, Error *err)
{
    char *token = NULL;
    g_autoptr(GError) failure = NULL;
    if (!g_file_get_contents(path, &token, NULL, &failure)) {
        error_set(err, ERROR_USAGE, "cannot read the token file: %s", failure->message);
        return NULL;
    }
    log_add_secret(g_strstrip(token));
    return token;
}
