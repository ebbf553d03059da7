#include "common/aws/fault.h"

#include "common/base/log.h"

#include <string.h>

#define CHECK_KEYS "Check the AWS access key, its secret and its session token."
#define CHECK_CLOCK "Set this machine's clock, for example by turning on NTP."
#define CHECK_REGION "Set `region` to the region that the resource is in."
#define CHECK_KMS                                                                                  \
    "Check that the KMS key is enabled, and allows kms:GenerateDataKey and kms:Decrypt."

static const struct {
    const char *code;
    ErrorKind kind;
    const char *hint;
} known_faults[] = {
    {"BadDigest", ERROR_TRANSIENT, ""},
    {"ConditionalRequestConflict", ERROR_TRANSIENT, ""},
    {"IDPCommunicationError", ERROR_TRANSIENT, ""},
    {"IncompleteBody", ERROR_TRANSIENT, ""},
    {"InternalError", ERROR_TRANSIENT, ""},
    {"InternalFailure", ERROR_TRANSIENT, ""},
    {"OperationAborted", ERROR_TRANSIENT, ""},
    {"OverLimit", ERROR_TRANSIENT, ""},
    {"RequestLimitExceeded", ERROR_TRANSIENT, ""},
    {"RequestTimeout", ERROR_TRANSIENT, ""},
    {"ServiceUnavailable", ERROR_TRANSIENT, ""},
    {"SlowDown", ERROR_TRANSIENT, ""},
    {"XAmzContentSHA256Mismatch", ERROR_TRANSIENT, ""},
    {AWS_EXPIRED_TOKEN, ERROR_TRANSIENT, "Renew the AWS credentials, or use a role."},
    /* A paused process sends a request that was signed long ago; the next is signed afresh. */
    {"RequestExpired", ERROR_TRANSIENT, CHECK_CLOCK},
    {"RequestTimeTooSkewed", ERROR_TRANSIENT, CHECK_CLOCK},
    {"InvalidAccessKeyId", ERROR_FAILED, CHECK_KEYS},
    {"InvalidClientTokenId", ERROR_FAILED, CHECK_KEYS},
    {"InvalidSignatureException", ERROR_FAILED, CHECK_KEYS},
    {"InvalidToken", ERROR_FAILED, CHECK_KEYS},
    {"SignatureDoesNotMatch", ERROR_FAILED, CHECK_KEYS},
    {"UnrecognizedClientException", ERROR_FAILED, CHECK_KEYS},
    {"AuthorizationHeaderMalformed", ERROR_USAGE, CHECK_REGION},
    {"PermanentRedirect", ERROR_USAGE, CHECK_REGION},
    {"NoSuchBucket", ERROR_USAGE, "Create the bucket, or correct its name in the URL."},
    {"QueueDoesNotExist", ERROR_USAGE, "Create the queue, or correct its URL and region."},
    {"ClusterNotFound", ERROR_USAGE, "Set `cluster` and `region` to those of the cluster."},
    {"ResourceNotFoundException", ERROR_USAGE, "Set `workgroup` and `region` to the workgroup's."},
    {"InvalidObjectState", ERROR_FAILED, "Restore the object from its archive storage class."},
};

static const char *usual_code(const char *code, const char *message)
{
    if (g_str_has_prefix(code, AWS_ACCESS_DENIED))
        return AWS_ACCESS_DENIED;
    if (g_str_has_prefix(code, AWS_EXPIRED_TOKEN) || strcmp(code, "TokenRefreshRequired") == 0)
        return AWS_EXPIRED_TOKEN;
    if (g_str_has_suffix(code, "NonExistentQueue"))
        return "QueueDoesNotExist";
    return g_str_has_prefix(message, "Signature expired") ? "RequestExpired" : code;
}

static void advise(const AwsRequest *request, const char *message, Error *err)
{
    if (strstr(err->code, "Throttl") != NULL)
        err->kind = ERROR_TRANSIENT;
    else if (g_ascii_strncasecmp(err->code, "kms", 3) == 0 || strstr(message, "kms:") != NULL)
        error_hint(err, CHECK_KMS);
    else if (error_has_code(err, AWS_ACCESS_DENIED))
        error_hint(err, "Allow the IAM action %s for these credentials.", request->permission);
    for (size_t i = 0; i < G_N_ELEMENTS(known_faults); i++) {
        if (error_has_code(err, known_faults[i].code)) {
            err->kind = known_faults[i].kind;
            error_hint(err, "%s", known_faults[i].hint);
        }
    }
}

bool aws_fault(const AwsRequest *request, long status, const char *code, const char *message,
               Error *err)
{
    /* Masked here, before a cut could leave half a session token that no mask would match. */
    g_autofree char *said = log_redact(message != NULL ? message : "");
    ErrorKind kind = http_status_may_pass(status) ? ERROR_TRANSIENT : ERROR_FAILED;
    if (code == NULL) {
        error_set(err, kind, "HTTP status %ld", status);
    } else {
        error_set(err, kind, "%s", code);
        g_strlcpy(err->code, usual_code(code, said), sizeof err->code);
    }
    error_detail(err, "%s", said);
    advise(request, said, err);
    return aws_failed_to(request->doing, err);
}

bool aws_failed_to(const char *doing, Error *err)
{
    if (err->kind == ERROR_STOPPED)
        return false;
    return error_context(err, "%s %s", err->kind == ERROR_TRANSIENT ? "could not" : "cannot",
                         doing);
}

static bool reported_fault(const AwsRequest *request, const AwsReply *reply, Error *err)
{
    long status = http_succeeded(&reply->http) ? 500 : reply->http.status;
    const char *type = json_string(reply->json, "__type");
    if (type == NULL)
        return aws_fault(request, status, xml_text(reply->xml, "Code"),
                         xml_text(reply->xml, "Message"), err);
    const char *mark = strrchr(type, '#');
    const char *message = json_string(reply->json, "message");
    return aws_fault(request, status, mark != NULL ? mark + 1 : type,
                     message != NULL ? message : json_string(reply->json, "Message"), err);
}

static bool is_whole(const AwsRequest *request, const AwsReply *reply)
{
    if (request->xml_root != NULL)
        return reply->xml != NULL && strcmp(reply->xml->name, request->xml_root) == 0;
    if (request->json)
        return cJSON_IsObject(reply->json) || reply->http.body->len == 0;
    return reply->http.body->len == 0;
}

bool aws_judge_reply(const AwsRequest *request, AwsReply *reply, Error *err)
{
    const char *body = reply->http.body->str + strspn(reply->http.body->str, " \t\r\n");
    if (*body == '<')
        reply->xml = xml_parse(body, strlen(body));
    else if (*body == '{')
        reply->json = json_parse(body, strlen(body), err);

    /* S3 can report a failure under status 200. */
    bool failure_body = (reply->xml != NULL && g_str_has_prefix(reply->xml->name, "Error")) ||
                        json_get(reply->json, "__type") != NULL;
    bool garbled = reply->xml == NULL && g_str_has_prefix(body, "<?xml");
    if (!garbled && (!http_succeeded(&reply->http) || failure_body))
        return reported_fault(request, reply, err);
    if (!garbled && is_whole(request, reply))
        return true;
    error_set(err, ERROR_TRANSIENT, "the reply is cut short or malformed");
    error_hint(err, "If this lasts, check that the endpoint is that of the right service.");
    return aws_failed_to(request->doing, err);
}
