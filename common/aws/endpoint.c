#include "common/aws/endpoint.h"

#include "common/aws/profile.h"

#include <string.h>

#define HOST_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

static bool is_host_label(const char *text)
{
    return *text != '\0' && text[strspn(text, HOST_LETTERS)] == '\0';
}

char *aws_find_region(const char *given)
{
    if (given == NULL)
        given = aws_variable("AWS_REGION");
    return given != NULL ? g_strdup(given) : aws_setting("AWS_DEFAULT_REGION", "region");
}

bool aws_region_is_valid(const char *region)
{
    return is_host_label(region);
}

bool aws_owns_host(const char *host)
{
    return g_str_has_suffix(host, ".amazonaws.com") || g_str_has_suffix(host, ".amazonaws.com.cn");
}

char *aws_region_in_host(const char *host)
{
    if (!aws_owns_host(host))
        return NULL;
    /* From the right, because a cluster's own name can look like a region. */
    g_auto(GStrv) labels = g_strsplit(host, ".", -1);
    for (guint i = g_strv_length(labels); i-- > 0;) {
        if (g_regex_match_simple("^[a-z]{2,4}(-[a-z]+)+-[0-9]+$", labels[i], 0, 0))
            return g_strdup(labels[i]);
    }
    return NULL;
}

bool aws_check_endpoint(const char *endpoint, Error *err)
{
    if (strchr(endpoint, '@') != NULL)
        error_set(err, ERROR_USAGE, "cannot use an endpoint that holds a user name or password");
    else if (!g_regex_match_simple("^https?://[^/?#\\s]+(/[^?#\\s]*)?\\z", endpoint, 0, 0))
        error_set(err, ERROR_USAGE, "cannot use \"%s\" as an endpoint", endpoint);
    else
        return true;
    return error_hint(err, "Write it as https://host or http://host:port.");
}

char *aws_base_url(const char *service, const char *region, const char *endpoint,
                   const char *bucket)
{
    const char *domain = g_str_has_prefix(region, "cn-") ? "amazonaws.com.cn" : "amazonaws.com";
    /* A bucket with a dot in its name would not match the wildcard certificate. */
    if (endpoint == NULL && bucket != NULL && is_host_label(bucket))
        return g_strdup_printf("https://%s.%s.%s.%s", bucket, service, region, domain);
    GString *url = g_string_new(endpoint);
    if (endpoint == NULL)
        g_string_printf(url, "https://%s.%s.%s", service, region, domain);
    while (g_str_has_suffix(url->str, "/"))
        g_string_truncate(url, url->len - 1);
    if (bucket != NULL)
        g_string_append_printf(url, "/%s", bucket);
    return g_string_free(url, false);
}

bool aws_may_carry_keys(const char *url)
{
    return g_regex_match_simple("^https://|^http://(localhost|127(\\.[0-9]+){3}|\\[::1\\]|"
                                "169\\.254\\.170\\.23?|\\[fd00:ec2::23\\])(:[0-9]+)?(/|\\z)",
                                url, 0, 0);
}
