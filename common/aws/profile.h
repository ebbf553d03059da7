/* The settings that AWS tools share: AWS_* variables, ~/.aws/config and ~/.aws/credentials. */
#pragma once

#include "common/base/error.h"

/* NULL if the variable is unset or empty. */
const char *aws_variable(const char *name);
const char *aws_profile_name(void);

/*
 * Reads a profile afresh from both files into a table, which is empty if there is no such profile.
 * A nested setting has a key such as "s3.endpoint_url".
 */
GHashTable *aws_profile_read(const char *name, Error *err);

/* A copy of the variable, or else of the current profile's setting, or NULL. */
char *aws_setting(const char *variable, const char *key);
/* The endpoint that the environment or the profile gives a service such as "s3", or NULL. */
char *aws_configured_endpoint(const char *service);
