/*
 * Verifies followed tables. It takes a snapshot, waits until the stream has passed it, has the
 * importer measure the tables there, and sums them as they were at that same place.
 */
#include "exporter/sources/odbc/capture/follow.h"

#include "common/base/log.h"
#include "exporter/sources/odbc/capture/settled.h"

static bool is_steady(const Follow *follow, const Tracked *table)
{
    return table->live && !table->copying && !capture_copies_needed(follow, table);
}

static Errand *errand_of(const Follow *follow, const Tracked *table)
{
    return is_steady(follow, table) ? verifier_errand(follow->export->verifier, table->plan) : NULL;
}

bool capture_audit_is_due(const Follow *follow)
{
    for (guint i = 0; i < follow->roster.tables->len; i++) {
        g_autoptr(Errand) errand = errand_of(follow, follow->roster.tables->pdata[i]);
        if (errand != NULL)
            return true;
    }
    return follow->audit.snapshot != NULL;
}

void capture_audit_end(Follow *follow)
{
    CaptureAudit *audit = &follow->audit;
    Error ignored;
    if (audit->scan != NULL)
        scan_finish(audit->scan, &ignored);
    g_clear_pointer(&audit->subjects, g_ptr_array_unref);
    source_free(audit->reader);
    source_free(audit->snapshot);
    *audit = (CaptureAudit){0};
}

static bool begin(Follow *follow, Error *err)
{
    CaptureAudit *audit = &follow->audit;
    audit->start = follow->log.end;
    audit->begun_at = follow->log.now;
    /* A snapshot starts at the first read of a table. */
    return (audit->snapshot = capture_open_snapshot(follow, err)) != NULL &&
           link_execute(((OdbcSource *)audit->snapshot)->link,
                        "SELECT TOP (1) 1 FROM cdc.lsn_time_mapping", err);
}

bool capture_audit_is_ready(const Follow *follow)
{
    const CaptureAudit *audit = &follow->audit;
    return audit->taken_at != 0 && audit->scan == NULL &&
           follow->log.captured_until > audit->taken_at;
}

bool capture_audit_mark(Follow *follow, Error *err)
{
    CaptureAudit *audit = &follow->audit;
    audit->subjects = g_ptr_array_new_with_free_func((GDestroyNotify)subject_free);
    audit->reader = settled_source_new(
        audit->snapshot,
        &(Window){.log = &follow->log, .after = audit->start, .to = follow->position});
    Parcel *parcel = parcel_new(follow->export->publisher);
    for (guint i = 0; i < follow->roster.tables->len; i++) {
        const Tracked *table = follow->roster.tables->pdata[i];
        /* A table that was copied since may have changed in ways that were not captured. */
        Errand *errand = table->gathered_at < audit->begun_at ? errand_of(follow, table) : NULL;
        if (errand == NULL)
            continue;
        Subject *subject = subject_new(table->plan, errand);
        g_ptr_array_add(audit->subjects, subject);
        g_ptr_array_add(parcel->steps, verifier_same_mark(subject->mark));
        settled_source_add(audit->reader, table->plan, table->instance);
    }
    if (!capture_parcels_publish(follow, parcel, err))
        return false;
    audit->scan = scan_start(follow->export->verifier, audit->reader, audit->subjects);
    return true;
}

static bool finish(Follow *follow, Error *err)
{
    CaptureAudit *audit = &follow->audit;
    Verifier *verifier = follow->export->verifier;
    if (!scan_finish(g_steal_pointer(&audit->scan), err))
        return false;
    for (guint i = 0; i < audit->subjects->len; i++) {
        const Subject *subject = audit->subjects->pdata[i];
        if (subject->failure == NULL)
            continue;
        *err = *subject->failure;
        error_context(err, "could not verify table %s", subject->plan->source_label);
        if (err->kind == ERROR_TRANSIENT)
            return false;
        log_failure(LOG_ERROR, err);
        follow->unverified++;
        if (!verifier_deliver(verifier, subject->plan, subject->errand, NULL, err))
            return false;
    }
    capture_audit_end(follow);
    return verifier_publish(verifier, err);
}

bool capture_audit_tend(Follow *follow, Error *err)
{
    CaptureAudit *audit = &follow->audit;
    if (audit->scan != NULL)
        return !scan_is_done(audit->scan) || finish(follow, err);
    if (audit->snapshot == NULL)
        return follow->behind || !capture_audit_is_due(follow) || begin(follow, err);
    if (audit->taken_at == 0)
        audit->taken_at = follow->log.now;
    return true;
}
