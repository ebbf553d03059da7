#include "common/aws/client.h"
#include "common/aws/providers.h"

/* With a web identity token there are no keys to sign with yet. */
static bool ask_sts(const Role *role, const char *web_token, Grant *grant, Error *err)
{
    g_autofree char *region = g_strdup(role->region);
    g_autoptr(AwsClient) sts = aws_client_new("sts", NULL, &(AwsAccess){.region = region}, err);
    if (sts == NULL)
        return false;
    const char *action = web_token != NULL ? "AssumeRoleWithWebIdentity" : "AssumeRole";
    const char *session = role->session_name != NULL ? role->session_name : "redferry";
    /* clang-format off */
    const char *form[] = {"Action", action,
                          "Version", "2011-06-15",
                          "RoleArn", role->arn,
                          "RoleSessionName", session,
                          "ExternalId", role->external_id,
                          "DurationSeconds", role->seconds,
                          "WebIdentityToken", web_token,
                          NULL};
    /* clang-format on */
    g_autofree char *doing = g_strconcat("assume the role ", role->arn, NULL);
    g_autofree char *permission =
        g_strdup_printf("sts:%s, also in the role's trust policy (mind the external id),", action);
    g_autofree char *root = g_strconcat(action, "Response", NULL);
    AwsRequest about = {.doing = doing, .permission = permission, .xml_root = root};
    g_auto(AwsReply) reply = {0};
    return aws_call_form_as(sts, web_token != NULL ? NULL : &grant->keys, about, form, &reply,
                            err) &&
           grant_set(grant, "STS", xml_text(reply.xml, "AccessKeyId"),
                     xml_text(reply.xml, "SecretAccessKey"), xml_text(reply.xml, "SessionToken"),
                     xml_text(reply.xml, "Expiration"), err);
}

bool grant_assume_role(const Role *role, Grant *grant, Error *err)
{
    return ask_sts(role, NULL, grant, err);
}

bool grant_from_web_identity(const Role *role, const char *token_file, Grant *grant, Error *err)
{
    if (role->arn == NULL) {
        error_set(err, ERROR_USAGE, "a web identity token file is set, but no role");
        return error_hint(err, "Set AWS_ROLE_ARN, or role_arn in the profile.");
    }
    g_autofree char *token = read_token_file(token_file, err);
    return token != NULL && ask_sts(role, token, grant, err);
}
