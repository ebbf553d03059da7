#include "common/config/checks.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/config/config.h"

#include <string.h>

#define LONGEST_NAME 48
#define LOWER_CASE_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"

bool check_failed(Error *err, const char *prefix, const char *key)
{
    g_autofree char *message = g_strconcat(prefix, key, " ", err->message, NULL);
    g_strlcpy(err->message, message, sizeof err->message);
    return false;
}

static bool is_word_of(const char *value, const char *letters)
{
    size_t length = strspn(value, letters);
    return length > 0 && length <= LONGEST_NAME && value[length] == '\0';
}

bool config_check_name(const char *name, Error *err)
{
    if (is_word_of(name, LOWER_CASE_AND_DIGITS "_"))
        return true;
    g_autofree char *safe = g_ascii_strdown(name, (gssize)strnlen(name, LONGEST_NAME));
    error_set(err, ERROR_USAGE, "must be up to %d lower-case letters, digits and underscores",
              LONGEST_NAME);
    return error_hint(err, "It becomes part of a replication slot's name. Try \"%s\".",
                      g_strcanon(safe, LOWER_CASE_AND_DIGITS, '_'));
}

bool check_consumer_name(const char *value, Error *err)
{
    return is_word_of(value, LOWER_CASE_AND_DIGITS "_-") ||
           error_set(err, ERROR_USAGE,
                     "must be up to %d lower-case letters, digits, underscores and hyphens",
                     LONGEST_NAME);
}

bool check_region(const char *value, Error *err)
{
    return is_word_of(value, LOWER_CASE_AND_DIGITS "_-") ||
           error_set(err, ERROR_USAGE, "must be a region's code, such as \"us-east-1\"");
}

static bool check_no_login(const char *url, Error *err)
{
    const char *host = strstr(url, "://") + strlen("://");
    const char *at = strchr(host, '@');
    size_t length = strcspn(host, "/");
    /* A secret key may hold a slash, and a bucket's name has no colon. */
    bool has_login =
        at != NULL &&
        (at < host + length || (g_str_has_prefix(url, "s3:") && memchr(host, ':', length) != NULL));
    if (!has_login)
        return true;
    error_set(err, ERROR_USAGE, "cannot hold credentials");
    return error_hint(err, "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or use a role.");
}

bool check_store_url(const char *value, Error *err)
{
    if (strstr(value, "://") == NULL || g_str_has_prefix(value, "file:///"))
        return true;
    if (g_str_has_prefix(value, "s3://"))
        return check_no_login(value, err);
    error_set(err, ERROR_USAGE, "must be s3://bucket/path or a directory");
    return error_hint(err, "The address of another S3 service belongs in store.endpoint.");
}

bool check_http_url(const char *value, Error *err)
{
    if (g_str_has_prefix(value, "https://") || g_str_has_prefix(value, "http://"))
        return check_no_login(value, err);
    return error_set(err, ERROR_USAGE, "must be a URL that begins with https:// or http://");
}

bool check_ip_address(const char *value, Error *err)
{
    return g_hostname_is_ip_address(value) ||
           error_set(err, ERROR_USAGE, "must be an IP address, such as \"127.0.0.1\" or \"::\"");
}

bool check_start(const char *value, Error *err)
{
    int64_t time = 0;
    if (g_regex_match_simple("^(snapshot|now|[0-9a-f]{1,8}/[0-9a-f]{1,8})$", value,
                             G_REGEX_CASELESS, 0) ||
        clock_parse(value, &time))
        return true;
    error_set(err, ERROR_USAGE, "must be \"snapshot\", \"now\", an LSN or a timestamp");
    return error_hint(err, "An LSN looks like \"16/B374D848\", and a timestamp like "
                           "\"2024-01-31 12:00:00+00\".");
}

bool check_secret(const char *value, Error *err G_GNUC_UNUSED)
{
    log_add_secret(value);
    return true;
}
