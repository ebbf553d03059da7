/* The S3 driver: what `check` asks of a bucket. */
#include "common/store/s3.h"

#include "common/aws/fault.h"
#include "common/base/clock.h"
#include "common/base/log.h"

#include <curl/curl.h>
#include <string.h>

/* AWS refuses requests at three times this. */
#define TOLERATED_SKEW_SECONDS 300

static bool check_clock(const AwsReply *reply, Error *err)
{
    const char *date = http_header(&reply->http, "date");
    time_t theirs = date == NULL ? -1 : curl_getdate(date, NULL);
    long ahead = g_get_real_time() / SECONDS - theirs;
    if (theirs < 0 || labs(ahead) <= TOLERATED_SKEW_SECONDS)
        return true;
    error_set(err, ERROR_USAGE, "this machine's clock is %ld minutes %s the store's",
              labs(ahead) / 60, ahead > 0 ? "ahead of" : "behind");
    error_detail(err, "AWS refuses requests from a clock that is 15 minutes off.");
    return error_hint(err, "Set this machine's clock, for example by turning on NTP.");
}

static bool reaches_folder(const S3Store *s3, const XmlNode *rule)
{
    const char *prefix = xml_text(rule, "Prefix");
    if (g_strcmp0(xml_text(rule, "Status"), "Enabled") != 0 || xml_find(rule, "Tag") != NULL)
        return false;
    return prefix == NULL || g_str_has_prefix(s3->prefix, prefix) ||
           g_str_has_prefix(prefix, s3->prefix);
}

/* What the action does to current objects, if it puts them out of reach. */
static const char *harm_of(const XmlNode *action)
{
    const char *class = xml_text(action, "StorageClass");
    if (xml_find(action, "Days") == NULL && xml_find(action, "Date") == NULL)
        return NULL;
    if (strcmp(action->name, "Expiration") == 0)
        return "expires";
    bool archive = g_strcmp0(class, "GLACIER") == 0 || g_strcmp0(class, "DEEP_ARCHIVE") == 0;
    return strcmp(action->name, "Transition") == 0 && archive ? "archives" : NULL;
}

static bool check_rule(const S3Store *s3, const XmlNode *rule, Error *err)
{
    for (guint i = 0; reaches_folder(s3, rule) && i < rule->children->len; i++) {
        const XmlNode *action = rule->children->pdata[i];
        const char *harm = harm_of(action);
        if (harm == NULL)
            continue;
        const char *id = xml_text(rule, "ID");
        const char *days = xml_text(action, "Days");
        g_autofree char *when = days != NULL ? g_strdup_printf("after %s days", days)
                                             : g_strconcat("on ", xml_text(action, "Date"), NULL);
        error_set(err, ERROR_USAGE, "the lifecycle rule \"%s\" %s objects in %s %s",
                  id != NULL ? id : "", harm, s3->store.root, when);
        error_detail(err, "It would take waiting batches, and the newest batch of a quiet "
                          "pipeline, which holds its position.");
        return error_hint(err, "Limit the rule to other prefixes; redferry removes its own files.");
    }
    return true;
}

static void check_lifecycle(S3Store *s3, StoreReport *report, void *context)
{
    g_autofree char *doing = g_strconcat("read the lifecycle rules of s3://", s3->bucket, NULL);
    AwsRequest request = {.doing = doing,
                          .permission = "s3:GetLifecycleConfiguration",
                          .method = "GET",
                          .query = (const char *[]){"lifecycle", "", NULL},
                          .xml_root = "LifecycleConfiguration"};
    g_auto(AwsReply) reply = {0};
    Error problem;
    if (!aws_call(s3->client, &request, &reply, &problem)) {
        /* A run does not need this permission. */
        if (!error_has_code(&problem, "NoSuchLifecycleConfiguration"))
            log_failure(LOG_WARNING, &problem);
        return;
    }
    for (guint i = 0; i < reply.xml->children->len; i++) {
        if (!check_rule(s3, reply.xml->children->pdata[i], &problem))
            report(context, &problem);
    }
}

bool s3_inspect(Store *store, StoreReport *report, void *context)
{
    S3Store *s3 = (S3Store *)store;
    g_auto(AwsReply) reply = {0};
    Error problem;
    bool listed = s3_ping(s3, &reply, &problem);
    bool reached =
        listed || (reply.http.status == 403 && error_has_code(&problem, AWS_ACCESS_DENIED));
    if (!listed)
        report(context, &problem);
    if (!check_clock(&reply, &problem))
        report(context, &problem);
    if (reached)
        check_lifecycle(s3, report, context);
    return reached;
}
