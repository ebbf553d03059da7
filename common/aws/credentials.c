#include "common/aws/credentials.h"

#include "common/aws/providers.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/retry.h"
#include "common/base/thread.h"

/* Keys handed to Redshift must outlast a COPY, so they are renewed well before they expire. */
#define RENEW_AHEAD (15 * MINUTES)
#define RENEW_AGAIN (30 * SECONDS)
/* Keys with no expiry come from files, which someone may rotate. */
#define REREAD_AFTER (5 * MINUTES)

struct AwsIdentity {
    char **roles;
    char *external_id;
    char *region;

    pthread_mutex_t lock;
    Grant grant;
    int64_t renew_at;
    bool has_worked;
};

AwsIdentity *aws_identity_new(const AwsAccess *access)
{
    AwsIdentity *identity = g_new(AwsIdentity, 1);
    *identity = (AwsIdentity){
        .roles = g_strsplit(access->role_arn != NULL ? access->role_arn : "", ",", -1),
        .external_id = g_strdup(access->external_id),
        .region = g_strdup(access->region),
        .lock = PTHREAD_MUTEX_INITIALIZER};
    for (char **role = identity->roles; *role != NULL; role++)
        g_strstrip(*role);
    return identity;
}

void aws_identity_free(AwsIdentity *identity)
{
    if (identity == NULL)
        return;
    g_strfreev(identity->roles);
    g_free(identity->external_id);
    g_free(identity->region);
    grant_clear(&identity->grant);
    g_free(identity);
}

static bool fetch(const AwsIdentity *identity, Grant *grant, Error *err)
{
    if (!grant_from_chain(identity->region, grant, err))
        return false;
    for (char **arn = identity->roles; *arn != NULL; arn++) {
        Role role = {.arn = *arn, .external_id = identity->external_id, .region = identity->region};
        if (!grant_assume_role(&role, grant, err))
            return false;
    }
    return true;
}

/* Keys that still work outlive a failure to replace them. */
static bool carry_on(AwsIdentity *identity, int64_t now, Error *err)
{
    const Grant *held = &identity->grant;
    if (err->kind == ERROR_STOPPED)
        return false;
    if (held->keys.access_key == NULL || (held->expires != 0 && held->expires <= now)) {
        if (identity->has_worked && error_has_code(err, AWS_NO_CREDENTIALS))
            err->kind = ERROR_TRANSIENT;
        return false;
    }
    log_warning("could not renew the AWS credentials, which still work: %s", err->message);
    identity->renew_at = MIN(now + RENEW_AGAIN, held->expires != 0 ? held->expires : INT64_MAX);
    return true;
}

static bool renew(AwsIdentity *identity, int64_t now, Error *err)
{
    Grant fresh = {0};
    if (!fetch(identity, &fresh, err)) {
        grant_clear(&fresh);
        return carry_on(identity, now, err);
    }
    grant_clear(&identity->grant);
    identity->grant = fresh;
    identity->has_worked = true;
    identity->renew_at = fresh.expires == 0
                             ? now + REREAD_AFTER
                             : fresh.expires - MIN(RENEW_AHEAD, (fresh.expires - now) / 2);
    return true;
}

bool aws_identity_keys_once(AwsIdentity *identity, AwsKeys *keys, Error *err)
{
    LOCKED(&identity->lock);
    int64_t now = g_get_real_time();
    if (now >= identity->renew_at && !renew(identity, now, err))
        return false;
    const AwsKeys *held = &identity->grant.keys;
    *keys =
        (AwsKeys){g_strdup(held->access_key), g_strdup(held->secret_key), g_strdup(held->token)};
    return true;
}

bool aws_identity_keys(AwsIdentity *identity, AwsKeys *keys, Error *err)
{
    Retry retry = {0};
    while (!aws_identity_keys_once(identity, keys, err)) {
        if (!retry_wait(&retry, err))
            return false;
    }
    return true;
}

bool aws_identity_discard(AwsIdentity *identity, const AwsKeys *keys)
{
    LOCKED(&identity->lock);
    if (identity->grant.fixed)
        return false;
    if (g_strcmp0(identity->grant.keys.token, keys->token) == 0) {
        grant_clear(&identity->grant);
        identity->renew_at = 0;
    }
    return true;
}
