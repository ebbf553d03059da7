/* Credentials that the machine hands out: a container's agent, or EC2's metadata service. */
#include "common/aws/endpoint.h"
#include "common/aws/http.h"
#include "common/aws/profile.h"
#include "common/aws/providers.h"
#include "common/base/json.h"
#include "common/base/log.h"

#include <string.h>

#define RELATIVE_URI "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"
#define FULL_URI "AWS_CONTAINER_CREDENTIALS_FULL_URI"
#define CONTAINER "the container's credential service"
#define INSTANCE "the EC2 metadata service"

static bool ask(const char *origin, HttpRequest request, const char *header, HttpResponse *response,
                Error *err)
{
    request.headers = (const char *[]){header, NULL};
    request.nearby = true;
    if (!http_send(&request, response, err))
        return error_context(err, "%s", origin);
    return http_succeeded(response) ||
           error_set(err, http_status_may_pass(response->status) ? ERROR_TRANSIENT : ERROR_FAILED,
                     "%s answers with HTTP status %ld", origin, response->status);
}

static bool fetch_grant(const char *origin, const char *url, const char *header, Grant *grant,
                        Error *err)
{
    g_auto(HttpResponse) response = {0};
    if (!ask(origin, (HttpRequest){.method = "GET", .url = url}, header, &response, err))
        return false;
    g_autoptr(cJSON) keys = json_parse(response.body->str, response.body->len, err);
    if (keys == NULL)
        return error_set(err, ERROR_TRANSIENT, "%s gives a reply that is not JSON", origin);
    return grant_set(grant, origin, json_string(keys, "AccessKeyId"),
                     json_string(keys, "SecretAccessKey"), json_string(keys, "Token"),
                     json_string(keys, "Expiration"), err);
}

bool container_is_configured(void)
{
    return aws_variable(RELATIVE_URI) != NULL || aws_variable(FULL_URI) != NULL;
}

static char *container_url(Error *err)
{
    const char *relative = aws_variable(RELATIVE_URI);
    g_autofree char *url = relative != NULL ? g_strconcat("http://169.254.170.2", relative, NULL)
                                            : g_strdup(aws_variable(FULL_URI));
    if (url != NULL && aws_may_carry_keys(url))
        return g_steal_pointer(&url);
    error_set(err, ERROR_USAGE, "cannot use the container credentials URI");
    error_hint(err, "Set " FULL_URI " to an https URL, or to an http URL on loopback or the "
                    "address of the ECS or EKS agent.");
    return NULL;
}

bool grant_from_container(Grant *grant, Error *err)
{
    g_autofree char *url = container_url(err);
    if (url == NULL)
        return false;
    const char *file = aws_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    g_autofree char *token = file != NULL
                                 ? read_token_file(file, err)
                                 : g_strdup(aws_variable("AWS_CONTAINER_AUTHORIZATION_TOKEN"));
    if (file != NULL && token == NULL)
        return false;
    log_add_secret(token);
    g_autofree char *header = token == NULL ? NULL : g_strconcat("authorization:", token, NULL);
    return fetch_grant(CONTAINER, url, header, grant, err);
}

static bool no_credentials(const char *why, Error *err)
{
    g_autofree char *detail = g_strdup(why);
    error_set(err, ERROR_USAGE, "found no AWS credentials");
    g_strlcpy(err->code, AWS_NO_CREDENTIALS, sizeof err->code);
    error_detail(err, "The environment and the profile \"%s\" have none, and %s.",
                 aws_profile_name(), detail);
    return error_hint(err, "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or "
                           "give this machine or container an IAM role.");
}

/* Silence or a refusal means that this is no instance with a role; overload is worth a retry. */
static bool instance_failure(const HttpResponse *response, Error *err)
{
    if (err->kind == ERROR_STOPPED || http_status_may_pass(response->status))
        return false;
    return no_credentials(err->message, err);
}

bool grant_from_instance(Grant *grant, Error *err)
{
    const char *disabled = aws_variable("AWS_EC2_METADATA_DISABLED");
    if (disabled != NULL && g_ascii_strcasecmp(disabled, "true") == 0)
        return no_credentials("AWS_EC2_METADATA_DISABLED is set", err);
    g_autofree char *endpoint =
        aws_setting("AWS_EC2_METADATA_SERVICE_ENDPOINT", "ec2_metadata_service_endpoint");
    const char *base = endpoint != NULL ? endpoint : "http://169.254.169.254";
    if (!aws_check_endpoint(base, err))
        return false;

    g_auto(HttpResponse) response = {0};
    g_autofree char *token_url = g_build_path("/", base, "latest/api/token", NULL);
    if (!ask(INSTANCE, (HttpRequest){.method = "PUT", .url = token_url, .body = ""},
             "x-aws-ec2-metadata-token-ttl-seconds:60", &response, err))
        return instance_failure(&response, err);
    g_autofree char *header =
        g_strconcat("x-aws-ec2-metadata-token:", g_strstrip(response.body->str), NULL);
    g_autofree char *roles_url =
        g_build_path("/", base, "latest/meta-data/iam/security-credentials/", NULL);
    if (!ask(INSTANCE, (HttpRequest){.method = "GET", .url = roles_url}, header, &response, err))
        return instance_failure(&response, err);
    g_autofree char *role = g_uri_escape_string(g_strstrip(response.body->str), "+=,@", false);
    g_autofree char *url = g_strconcat(roles_url, role, NULL);
    return fetch_grant(INSTANCE, url, header, grant, err);
}
