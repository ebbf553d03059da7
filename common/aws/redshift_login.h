/* Trades the program's AWS credentials for a short-lived Redshift login. */
#pragma once

#include "common/config/config.h"

/* With no `user`, the login is the AWS identity's own. The caller frees both results. */
bool redshift_login(const DatabaseConfig *config, const char *host, const char *database,
                    const char *user, char **login_user, char **password, Error *err);
