/* The order in which AWS tools look for credentials, and the sources that a profile can name. */
#include "common/aws/profile.h"
#include "common/aws/providers.h"
#include "common/base/json.h"
#include "common/base/log.h"

#include <string.h>
#include <sys/wait.h>

#define LONGEST_PROFILE_CHAIN 8

typedef struct {
    const char *name;
    GHashTable *settings;
    const char *region;
    int depth; /* how many source_profile links led here */
} Profile;

static bool from_profile(const Profile *profile, Grant *grant, Error *err);

static const char *setting(const Profile *profile, const char *key)
{
    return g_hash_table_lookup(profile->settings, key);
}

static bool from_environment(Grant *grant, Error *err)
{
    if (!grant_set(grant, "the environment", aws_variable("AWS_ACCESS_KEY_ID"),
                   aws_variable("AWS_SECRET_ACCESS_KEY"), aws_variable("AWS_SESSION_TOKEN"), NULL,
                   err))
        return error_hint(err, "Set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither.");
    grant->fixed = true;
    return true;
}

static bool from_process(const char *command, Grant *grant, Error *err)
{
    g_auto(GStrv) arguments = NULL;
    g_autofree char *output = NULL;
    g_autofree char *complaint = NULL;
    g_autoptr(GError) failure = NULL;
    int status = 0;
    if (!g_shell_parse_argv(command, NULL, &arguments, NULL))
        return error_set(err, ERROR_USAGE, "cannot run credential_process: its quotes do not pair");
    if (!g_spawn_sync(NULL, arguments, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &output, &complaint,
                      &status, &failure))
        return error_set(err, ERROR_USAGE, "cannot run credential_process: %s", failure->message);
    if (!WIFEXITED(status) || WEXITSTATUS(status) != 0) {
        g_autofree char *masked = log_redact(g_strstrip(complaint));
        error_set(err, ERROR_FAILED, "credential_process (%s) failed", arguments[0]);
        return error_detail(err, "%s", masked);
    }
    g_autoptr(cJSON) keys = json_parse(output, strlen(output), err);
    if (json_int(keys, "Version", 0) != 1)
        return error_set(err, ERROR_FAILED, "credential_process (%s) prints no JSON of Version 1",
                         arguments[0]);
    return grant_set(grant, "credential_process", json_string(keys, "AccessKeyId"),
                     json_string(keys, "SecretAccessKey"), json_string(keys, "SessionToken"),
                     json_string(keys, "Expiration"), err);
}

static bool needs_a_person(const Profile *profile)
{
    return setting(profile, "sso_session") != NULL || setting(profile, "sso_start_url") != NULL ||
           setting(profile, "login_session") != NULL || setting(profile, "mfa_serial") != NULL;
}

static bool refuse_interactive(const Profile *profile, Error *err)
{
    error_set(err, ERROR_USAGE, "cannot use the AWS profile \"%s\": it signs in by SSO or MFA",
              profile->name);
    return error_hint(err,
                      "Use a second profile with: credential_process = aws configure "
                      "export-credentials --profile %s --format process",
                      profile->name);
}

static bool has_own_keys(const Profile *profile)
{
    return setting(profile, "aws_access_key_id") != NULL ||
           setting(profile, "aws_secret_access_key") != NULL ||
           setting(profile, "credential_process") != NULL;
}

static bool from_own_keys(const Profile *profile, Grant *grant, Error *err)
{
    const char *access_key = setting(profile, "aws_access_key_id");
    const char *command = setting(profile, "credential_process");
    if (access_key == NULL && command != NULL)
        return from_process(command, grant, err);
    if (access_key == NULL && needs_a_person(profile))
        return refuse_interactive(profile, err);
    g_autofree char *origin = g_strdup_printf("the AWS profile \"%s\"", profile->name);
    return grant_set(grant, origin, access_key, setting(profile, "aws_secret_access_key"),
                     setting(profile, "aws_session_token"), NULL, err);
}

static bool from_source_profile(const Profile *profile, const char *name, Grant *grant, Error *err)
{
    if (profile->depth >= LONGEST_PROFILE_CHAIN)
        return error_set(err, ERROR_USAGE,
                         "the source_profile settings around \"%s\" form a circle", name);
    g_autoptr(GHashTable) settings = aws_profile_read(name, err);
    if (settings == NULL)
        return false;
    Profile source = {name, settings, profile->region, profile->depth + 1};
    return has_own_keys(&source) ? from_own_keys(&source, grant, err)
                                 : from_profile(&source, grant, err);
}

/* The keys with which a profile's role is assumed. */
static bool from_role_source(const Profile *profile, Grant *grant, Error *err)
{
    const char *source = setting(profile, "credential_source");
    if (setting(profile, "source_profile") != NULL)
        return from_source_profile(profile, setting(profile, "source_profile"), grant, err);
    if (g_strcmp0(source, "Environment") == 0)
        return from_environment(grant, err);
    if (g_strcmp0(source, "EcsContainer") == 0)
        return grant_from_container(grant, err);
    if (g_strcmp0(source, "Ec2InstanceMetadata") == 0)
        return grant_from_instance(grant, err);
    error_set(err, ERROR_USAGE, "the AWS profile \"%s\" has a role but no keys to assume it with",
              profile->name);
    return error_hint(err, "Set source_profile, or credential_source to Environment, EcsContainer "
                           "or Ec2InstanceMetadata.");
}

static bool from_profile(const Profile *profile, Grant *grant, Error *err)
{
    Role role = {.arn = setting(profile, "role_arn"),
                 .session_name = setting(profile, "role_session_name"),
                 .seconds = setting(profile, "duration_seconds"),
                 .region = profile->region};
    const char *token_file = setting(profile, "web_identity_token_file");
    if (token_file != NULL)
        return grant_from_web_identity(&role, token_file, grant, err);
    if (role.arn == NULL)
        return from_own_keys(profile, grant, err);
    if (needs_a_person(profile))
        return refuse_interactive(profile, err);
    role.external_id = setting(profile, "external_id");
    return from_role_source(profile, grant, err) && grant_assume_role(&role, grant, err);
}

static bool from_profile_or_later(const Profile *profile, Grant *grant, Error *err)
{
    if (setting(profile, "role_arn") != NULL)
        return from_profile(profile, grant, err);
    const char *token_file = aws_variable("AWS_WEB_IDENTITY_TOKEN_FILE");
    if (token_file != NULL) {
        Role role = {.arn = aws_variable("AWS_ROLE_ARN"),
                     .session_name = aws_variable("AWS_ROLE_SESSION_NAME"),
                     .region = profile->region};
        return grant_from_web_identity(&role, token_file, grant, err);
    }
    if (has_own_keys(profile) || needs_a_person(profile))
        return from_own_keys(profile, grant, err);
    return container_is_configured() ? grant_from_container(grant, err)
                                     : grant_from_instance(grant, err);
}

bool grant_from_chain(const char *region, Grant *grant, Error *err)
{
    const char *name = aws_profile_name();
    if (aws_variable("AWS_ACCESS_KEY_ID") != NULL || aws_variable("AWS_SECRET_ACCESS_KEY") != NULL)
        return from_environment(grant, err);
    g_autoptr(GHashTable) settings = aws_profile_read(name, err);
    if (settings == NULL)
        return false;
    if (g_hash_table_size(settings) == 0 && strcmp(name, "default") != 0) {
        error_set(err, ERROR_USAGE, "found no AWS profile \"%s\"", name);
        return error_hint(err, "Correct AWS_PROFILE, or add the profile to ~/.aws/config.");
    }
    return from_profile_or_later(&(Profile){name, settings, region, 0}, grant, err);
}
