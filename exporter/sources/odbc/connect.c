#include "exporter/sources/odbc/connect.h"

#include "common/base/log.h"
#include "common/config/checks.h"
#include "common/db/db.h"

#include <odbcinst.h>
#include <string.h>

#define SETTING_SIZE 1024

static const struct {
    const char *library;
    const char *settings;
} drivers[] = {
    {"sqlite", "StepAPI=1;NoCreat=1;Timeout=30000"},
    {"maodbc", "CHARSET=utf8mb4;NO_CACHE=1;FORWARDONLY=1"},
    {"myodbc", "NO_CACHE=1;FORWARD_CURSOR=1"},
    {"tdsodbc", "ClientCharset=UTF-8;TDS_Version=7.4;APP=redferry"},
    {"msodbcsql", "APP=redferry"},
    {"psqlodbc", "UseDeclareFetch=1;Fetch=2000;BoolsAsChar=0;LFConversion=0;MaxVarcharSize=65536;"
                 "MaxLongVarcharSize=65536"},
};

/* The value that the string, or else its DSN, gives a keyword; NULL if neither does. */
static char *find_setting(const char *text, const char *keyword, const char *dsn)
{
    g_autoptr(GRegex) regex = g_regex_new(
        "\\s*([^=;]*?)\\s*=\\s*(?|\\{((?:[^}]|\\}\\})*+)\\}|([^;]*))", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *name = g_match_info_fetch(match, 1);
        if (g_ascii_strcasecmp(name, keyword) == 0)
            return g_strchomp(g_match_info_fetch(match, 2));
    }
    char value[SETTING_SIZE] = "";
    if (dsn != NULL)
        SQLGetPrivateProfileString(dsn, keyword, "", value, sizeof value, "odbc.ini");
    return *value == '\0' ? NULL : g_strdup(value);
}

static void add_settings(GString *text, const char *settings, const char *dsn)
{
    g_auto(GStrv) pairs = g_strsplit(settings, ";", 0);
    for (char **pair = pairs; *pair != NULL; pair++) {
        g_autofree char *keyword = g_strndup(*pair, strcspn(*pair, "="));
        g_autofree char *given = find_setting(text->str, keyword, dsn);
        if (given == NULL)
            g_string_append_printf(text, ";%s", *pair);
    }
}

static void add_driver_settings(GString *text)
{
    g_autofree char *dsn = find_setting(text->str, "DSN", NULL);
    g_autofree char *driver = find_setting(text->str, "Driver", dsn);
    if (driver == NULL)
        return;
    char path[SETTING_SIZE] = "";
    SQLGetPrivateProfileString(driver, "Driver", "", path, sizeof path, "odbcinst.ini");
    g_autofree char *library = g_path_get_basename(*path != '\0' ? path : driver);
    for (size_t i = 0; i < G_N_ELEMENTS(drivers); i++)
        if (strstr(library, drivers[i].library) != NULL)
            add_settings(text, drivers[i].settings, dsn);
}

static bool add_password(GString *text, const DatabaseConfig *config, Error *err)
{
    g_autofree char *password = db_run_password_command(config->password_command, "source", err);
    if (password == NULL)
        return false;
    log_add_secret(password);
    g_autoptr(GString) braced = g_string_new(password);
    g_string_replace(braced, "}", "}}", 0);
    /* Not every driver undoubles a brace. */
    if (strpbrk(password, "; ") == NULL && *password != '{')
        g_string_append_printf(text, ";PWD=%s", password);
    else
        g_string_append_printf(text, ";PWD={%s}", braced->str);
    return true;
}

Link *odbc_connect(const DatabaseConfig *config, Error *err)
{
    g_autofree char *given = g_strstrip(g_strdup(config->url + strlen(ODBC_PREFIX)));
    g_autoptr(GString) text = g_string_new(given);
    while (g_str_has_suffix(text->str, ";"))
        g_string_truncate(text, text->len - 1);
    add_driver_settings(text);
    if (config->password_command != NULL && !add_password(text, config, err))
        return NULL;
    /* Without it, FreeTDS takes a last value's closing brace for part of the value. */
    return link_open(g_string_append_c(text, ';')->str, err);
}
