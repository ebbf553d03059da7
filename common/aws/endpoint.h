/* Where an AWS service answers. Nothing here touches the network. */
#pragma once

#include "common/base/error.h"

/* A copy of `given`, or else of the environment's or the profile's region, or NULL. */
char *aws_find_region(const char *given);
/* Whether the text can stand for a region in a host name, a signature and SQL. */
bool aws_region_is_valid(const char *region);
/* The region in a host name such as "sqs.eu-west-1.amazonaws.com", or NULL. */
char *aws_region_in_host(const char *host);
bool aws_owns_host(const char *host);

/* Refuses all but http(s)://host[:port][/path]. */
bool aws_check_endpoint(const char *endpoint, Error *err);
/*
 * The URL, with no last slash, under which a service and, for S3, a bucket answer. `endpoint` is
 * NULL for AWS itself.
 */
char *aws_base_url(const char *service, const char *region, const char *endpoint,
                   const char *bucket);
/* Whether keys may be fetched from this URL: over TLS, on loopback, or from a container agent. */
bool aws_may_carry_keys(const char *url);
