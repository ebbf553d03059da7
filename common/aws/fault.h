/* Turns an AWS reply into an Error: whether it may pass, and what a person can do about it. */
#pragma once

#include "common/aws/client.h"

/* Every refusal by IAM gets this code, whatever the service calls it. */
#define AWS_ACCESS_DENIED "AccessDenied"
#define AWS_EXPIRED_TOKEN "ExpiredToken"

/* Parses the body into `reply`; true if the request succeeded and the reply is whole. */
bool aws_judge_reply(const AwsRequest *request, AwsReply *reply, Error *err);
/* For a failure that a reply reports about one item. `status` is 0 there. Returns false. */
bool aws_fault(const AwsRequest *request, long status, const char *code, const char *message,
               Error *err);
/* Puts "could not <doing>" or "cannot <doing>" before the message. Returns false. */
bool aws_failed_to(const char *doing, Error *err);
