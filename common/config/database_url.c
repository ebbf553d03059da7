/* Finds the secrets in libpq and ODBC connection strings. */
#include "common/base/log.h"
#include "common/config/checks.h"

#include <libpq-fe.h>
#include <string.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PQconninfoOption, PQconninfoFree)

/* In each, the match is what must go, and group 1 is the secret as it is spelled. */
#define ODBC_VALUE "\\s*=\\s*(\\{(?:[^}]|\\}\\})*+\\}|[^;]*)"
#define ODBC_PASSWORD "(?<=^odbc:|;)\\s*(?:pwd|password)" ODBC_VALUE "\\s*;?"
#define ODBC_SECRET "(?:pwd|password|secret|token|accesskey|passphrase)\\w*" ODBC_VALUE
#define URL_PASSWORD "^postgres(?:ql)?://[^:@/]*\\K:([^@/]*)(?=@)"
#define QUERY_PASSWORD "(?<=[?&])password=([^&]*)&?"
#define KEYWORD_PASSWORD                                                                           \
    "(?:^|\\s+)password\\s*=\\s*('(?:[^'\\\\]|\\\\.)*+'|(?:[^\\s\\\\]|\\\\.)*+)"

static char *without_braces(const char *value)
{
    if (*value != '{' || !g_str_has_suffix(value, "}"))
        return g_strdup(value);
    GString *plain = g_string_new_len(value + 1, (gssize)strlen(value) - 2);
    g_string_replace(plain, "}}", "}", 0);
    return g_string_free(plain, false);
}

/* Registers every secret that the pattern finds, and returns the last, or NULL. */
static char *register_secrets(const char *pattern, const char *url)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    char *secret = NULL;
    for (g_regex_match(regex, url, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_free(secret);
        secret = g_match_info_fetch(match, 1);
        g_autofree char *plain = without_braces(secret);
        log_add_secret(secret);
        log_add_secret(plain);
    }
    return secret;
}

static char *replace(const char *pattern, const char *url, const char *replacement)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
    return g_regex_replace_literal(regex, url, -1, 0, replacement, 0, NULL);
}

static const char *setting(const PQconninfoOption *settings, const char *keyword)
{
    for (; settings->keyword != NULL; settings++)
        if (strcmp(settings->keyword, keyword) == 0 && settings->val != NULL)
            return settings->val;
    return "";
}

/* libpq would take the rest of a password with @ or / for the host or port, and quote it. */
static bool is_torn(const PQconninfoOption *settings)
{
    const char *host = setting(settings, "host");
    const char *port = setting(settings, "port");
    return (*host != '\0' && *host != '/' && strchr(host + 1, '@') != NULL) ||
           port[strspn(port, "0123456789, ")] != '\0';
}

bool check_database_url(const char *value, Error *err)
{
    if (g_str_has_prefix(value, ODBC_PREFIX)) {
        g_free(register_secrets(ODBC_SECRET, value));
        return true;
    }
    g_autofree char *complaint = NULL;
    g_autoptr(PQconninfoOption) settings = PQconninfoParse(value, &complaint);
    if (settings != NULL && !is_torn(settings)) {
        g_free(register_secrets(URL_PASSWORD, value));
        log_add_secret(setting(settings, "password"));
        log_add_secret(setting(settings, "sslpassword"));
        return true;
    }
    error_set(err, ERROR_USAGE, "is not a valid database URL");
    if (complaint != NULL && !g_regex_match_simple("@|pass|pwd", value, G_REGEX_CASELESS, 0))
        error_detail(err, "%s", g_strchomp(complaint));
    return error_hint(err, "Write postgresql://user@host:port/database, for Redshift too. In a "
                           "password, write @ as %%40, / as %%2F and %% as %%25.");
}

char *database_url_split(const char *url, char **password)
{
    if (g_str_has_prefix(url, ODBC_PREFIX)) {
        g_autofree char *spelled = register_secrets(ODBC_PASSWORD, url);
        if (spelled == NULL || *spelled == '\0') {
            *password = NULL;
            return g_strdup(url);
        }
        *password = without_braces(spelled);
        return replace(ODBC_PASSWORD, url, "");
    }
    g_autoptr(PQconninfoOption) settings = PQconninfoParse(url, NULL);
    const char *found = setting(settings, "password");
    *password = *found == '\0' ? NULL : g_strdup(found);
    if (!g_str_has_prefix(url, "postgresql://") && !g_str_has_prefix(url, "postgres://"))
        return replace(KEYWORD_PASSWORD, url, "");
    g_autofree char *no_login = replace(URL_PASSWORD, url, "");
    g_autofree char *no_query = replace(QUERY_PASSWORD, no_login, "");
    return replace("[?&]$", no_query, "");
}
