#include "exporter/tables/refusals.h"

#include "common/base/log.h"

void refusals_log(void *context, const Error *problem)
{
    Refusals *refusals = context;
    log_failure(LOG_ERROR, problem);
    if (refusals->count++ == 0 || problem->kind == ERROR_USAGE)
        refusals->kind = problem->kind;
}

bool refusals_conclude(const Refusals *refusals, Error *err)
{
    return refusals->count == 0 ||
           error_set(err, refusals->kind,
                     "cannot start, because of the %s above; nothing was changed",
                     refusals->count == 1 ? "problem" : "problems");
}
