/* Collects all that stands in the way of a start, so that one run names every problem. */
#pragma once

#include "common/base/error.h"

typedef void ProblemReport(void *context, const Error *problem);

typedef struct {
    unsigned count;
    ErrorKind kind;
} Refusals;

/* A ProblemReport whose context is a Refusals. */
void refusals_log(void *context, const Error *problem);
/* Fails if there were any. */
bool refusals_conclude(const Refusals *refusals, Error *err);
