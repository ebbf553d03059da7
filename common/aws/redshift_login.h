/* Trades this program's AWS credentials for a short-lived Redshift user and password. */
#pragma once

#include "common/config/config.h"

/*
 * The cluster or workgroup and the region come from `config`, or else from the host name. With no
 * `user`, and always on Serverless, the login is that of the IAM identity. The caller frees both
 * results, and the log already masks the password. Ask anew for each connection.
 */
bool redshift_login(const DatabaseConfig *config, const char *host, const char *database,
                    const char *user, char **login_user, char **password, Error *err);
