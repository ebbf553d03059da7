/*
 * Checks of single values. A message completes "<key> ..." and never quotes a value that could hold
 * a secret. Secrets that a check finds are registered with the log.
 */
#pragma once

#include "common/base/error.h"

#define ODBC_PREFIX "odbc:"

/* Completes a check's message with the key, in two parts. Returns false. */
bool check_failed(Error *err, const char *prefix, const char *key);

bool check_database_url(const char *value, Error *err);
bool check_store_url(const char *value, Error *err);
bool check_http_url(const char *value, Error *err);
bool check_region(const char *value, Error *err);
bool check_ip_address(const char *value, Error *err);
bool check_consumer_name(const char *value, Error *err);
bool check_start(const char *value, Error *err);
bool check_secret(const char *value, Error *err);

/*
 * Returns the database URL without its password, and hands over that password, or NULL. The URL
 * must have passed its check. The caller frees both.
 */
char *database_url_split(const char *url, char **password);
