/* Sums tables on a thread of its own, in one snapshot, and publishes the sums. */
#pragma once

#include "exporter/verify/verifier.h"

typedef struct {
    TablePlan *plan;
    Errand *errand;
    Step *mark;
    Error *failure; /* set by the scan */
} Subject;

Subject *subject_new(const TablePlan *plan, Errand *errand);
void subject_free(Subject *subject);

typedef struct Scan Scan;

/* Borrows the source, which has begun its snapshot, and the Subject items, until scan_finish. */
Scan *scan_start(Verifier *verifier, Source *source, GPtrArray *subjects);
bool scan_is_done(Scan *scan);
/* Waits for the thread, and frees the scan. One table's failure is not the scan's. */
bool scan_finish(Scan *scan, Error *err);
