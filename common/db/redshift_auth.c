#include "common/db/redshift_auth.h"

#include "common/db/quote.h"

static void append_option(GString *sql, const char *keyword, const char *value)
{
    if (value == NULL)
        return;
    g_string_append_printf(sql, " %s ", keyword);
    sql_append_literal(sql, ENGINE_REDSHIFT, value);
}

static void append_roles(GString *sql, const char *chain)
{
    if (g_ascii_strcasecmp(chain, "default") == 0) {
        g_string_append(sql, " IAM_ROLE default");
        return;
    }
    /* Redshift takes no blanks in a chain. */
    g_auto(GStrv) roles = g_strsplit(chain, ",", -1);
    for (char **role = roles; *role != NULL; role++)
        g_strstrip(*role);
    g_autofree char *tight = g_strjoinv(",", roles);
    append_option(sql, "IAM_ROLE", tight);
}

bool redshift_reaches(Store *store, const char *role, Error *err)
{
    if (store != NULL && store_identity(store) != NULL)
        return true;
    error_set(err, ERROR_USAGE, "the %s is Redshift, which can reach a store only on S3", role);
    return error_hint(err, "Set store.url to s3://bucket/folder.");
}

bool redshift_append_auth(GString *sql, const DatabaseConfig *config, const char *role,
                          Store *store, Error *err)
{
    if (!redshift_reaches(store, role, err))
        return false;
    if (config->iam_role != NULL) {
        append_roles(sql, config->iam_role);
    } else {
        g_auto(AwsKeys) keys = {0};
        if (!aws_identity_keys(store_identity(store), &keys, err))
            return false;
        append_option(sql, "ACCESS_KEY_ID", keys.access_key);
        append_option(sql, "SECRET_ACCESS_KEY", keys.secret_key);
        append_option(sql, "SESSION_TOKEN", keys.token);
    }
    append_option(sql, "REGION", store_region(store));
    return true;
}
