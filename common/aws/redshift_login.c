#include "common/aws/redshift_login.h"

#include "common/aws/client.h"
#include "common/aws/endpoint.h"
#include "common/base/log.h"

#include <string.h>

typedef struct {
    const char *name; /* of the cluster or workgroup */
    const char *database;
    const char *user;
    const char *doing;
} Login;

static bool ask_cluster(AwsClient *client, const Login *login, AwsReply *reply, Error *err)
{
    const char *action =
        login->user != NULL ? "GetClusterCredentials" : "GetClusterCredentialsWithIAM";
    /* clang-format off */
    const char *form[] = {"Action", action,
                          "Version", "2012-12-01",
                          "ClusterIdentifier", login->name,
                          "DbName", login->database,
                          "DbUser", login->user,
                          NULL};
    /* clang-format on */
    g_autofree char *permission = g_strconcat("redshift:", action, NULL);
    g_autofree char *root = g_strconcat(action, "Response", NULL);
    AwsRequest about = {.doing = login->doing, .permission = permission, .xml_root = root};
    return aws_call_form(client, about, form, reply, err);
}

static bool ask_workgroup(AwsClient *client, const Login *login, AwsReply *reply, Error *err)
{
    g_autoptr(cJSON) input = cJSON_CreateObject();
    json_add_string(input, "workgroupName", login->name);
    json_add_string(input, "dbName", login->database);
    AwsRequest about = {.doing = login->doing, .permission = "redshift-serverless:GetCredentials"};
    return aws_call_json(client, about, "1.1", "RedshiftServerless.GetCredentials", input, reply,
                         err);
}

static bool take_login(const AwsReply *reply, char **login_user, char **password, Error *err)
{
    bool json = reply->json != NULL;
    const char *user = json ? json_string(reply->json, "dbUser") : xml_text(reply->xml, "DbUser");
    const char *secret =
        json ? json_string(reply->json, "dbPassword") : xml_text(reply->xml, "DbPassword");
    if (user == NULL || secret == NULL)
        return error_set(err, ERROR_TRANSIENT, "Redshift's reply holds no user and password");
    log_add_secret(secret);
    *login_user = g_strdup(user);
    *password = g_strdup(secret);
    return true;
}

bool redshift_login(const DatabaseConfig *config, const char *host, const char *database,
                    const char *user, char **login_user, char **password, Error *err)
{
    /* name.id.region.redshift.amazonaws.com or name.account.region.redshift-serverless... */
    g_autofree char *address = g_ascii_strdown(host != NULL ? host : "", -1);
    g_autofree char *host_region = aws_region_in_host(address);
    g_autofree char *host_name = g_strndup(address, strcspn(address, "."));
    bool serverless = config->workgroup != NULL ||
                      (config->cluster == NULL && strstr(address, ".redshift-serverless.") != NULL);
    const char *name = serverless ? config->workgroup : config->cluster;
    if (name == NULL && host_region != NULL && strstr(address, ".redshift") != NULL)
        name = host_name;
    g_autofree char *region =
        aws_find_region(config->region != NULL ? config->region : host_region);
    if (name == NULL || region == NULL) {
        error_set(err, ERROR_USAGE, "cannot log in with IAM: the host name \"%s\" gives no %s",
                  address, name == NULL ? "cluster or workgroup" : "region");
        return error_hint(err, "Beside `url`, set `region` and either `cluster` or `workgroup`.");
    }

    g_autoptr(AwsClient) client = aws_client_new(serverless ? "redshift-serverless" : "redshift",
                                                 NULL, &(AwsAccess){.region = region}, err);
    g_autofree char *doing = g_strdup_printf("get a login for the Redshift %s %s",
                                             serverless ? "workgroup" : "cluster", name);
    Login login = {name, database, user, doing};
    g_auto(AwsReply) reply = {0};
    return client != NULL &&
           (serverless ? ask_workgroup : ask_cluster)(client, &login, &reply, err) &&
           take_login(&reply, login_user, password, err);
}
