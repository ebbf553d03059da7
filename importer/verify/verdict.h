/* What a comparison of one table's sums has found. */
#pragma once

#include "common/batch/step.h"
#include "common/store/store.h"

typedef enum {
    FINDING_EQUAL,
    FINDING_UNDECIDED, /* the table's `operations` could explain every bucket that differs */
    FINDING_DIFFERENT,
    FINDING_FAILED, /* the table could not be measured */
} Finding;

typedef struct {
    char *label;
    Finding finding;
    char *note;
    bool repairing;
    Scope differing;
} Verdict;

/* Compares the sums in a `check` step with those of the target. */
Verdict *verdict_new(const Step *step, Engine engine, const Bucket *measured);
Verdict *verdict_of_failure(const Step *step, const char *why);
void verdict_free(Verdict *verdict);

/* Asks the exporter for the buckets that differ, if any do. */
bool verdict_request_repair(Verdict *verdict, Store *store, Error *err);
/* To the log and the status. */
void verdict_announce(const Verdict *verdict);
/* Fails, with ERROR_DECISION, if the last verdict that this process announced for any table was
 * bad. */
bool verdicts_conclude(Error *err);
