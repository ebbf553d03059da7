#include "exporter/verify/scan.h"

#include "common/base/thread.h"
#include "exporter/modes/lookout.h"

#include <stdatomic.h>

struct Scan {
    Verifier *verifier;
    Source *source;
    GPtrArray *subjects;
    pthread_t thread;
    atomic_bool done;
    bool succeeded;
    Error failure;
};

Subject *subject_new(const TablePlan *plan, Errand *errand)
{
    Subject *subject = g_new(Subject, 1);
    *subject = (Subject){plan_ref(plan), errand, .mark = verifier_mark(plan, errand)};
    return subject;
}

void subject_free(Subject *subject)
{
    plan_unref(subject->plan);
    errand_free(subject->errand);
    step_free(subject->mark);
    g_free(subject->failure);
    g_free(subject);
}

static bool sum_subjects(const Scan *scan, Error *err)
{
    g_autoptr(Lookout) lookout = lookout_new(scan->source);
    for (guint i = 0; i < scan->subjects->len; i++) {
        Subject *subject = scan->subjects->pdata[i];
        Source *reader = lookout_reader(lookout, err);
        Step *sums =
            reader == NULL ? NULL : verifier_sum(reader, subject->plan, subject->mark, err);
        if (sums != NULL
                ? !verifier_deliver(scan->verifier, subject->plan, subject->errand, sums, err)
                : err->kind == ERROR_STOPPED)
            return false;
        if (sums == NULL) {
            subject->failure = g_memdup2(err, sizeof *err);
            lookout_recover(lookout);
        }
    }
    return true;
}

static void *run(void *argument)
{
    Scan *scan = argument;
    scan->succeeded = sum_subjects(scan, &scan->failure);
    scan->done = true;
    return NULL;
}

Scan *scan_start(Verifier *verifier, Source *source, GPtrArray *subjects)
{
    Scan *scan = g_new(Scan, 1);
    *scan = (Scan){.verifier = verifier, .source = source, .subjects = subjects};
    scan->thread = thread_start("verify", run, scan);
    return scan;
}

bool scan_is_done(Scan *scan)
{
    return scan->done;
}

bool scan_finish(Scan *scan, Error *err)
{
    pthread_join(scan->thread, NULL);
    bool succeeded = scan->succeeded;
    if (!succeeded)
        *err = scan->failure;
    g_free(scan);
    return succeeded;
}
