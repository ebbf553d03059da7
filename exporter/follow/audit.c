/*
 * Verifies followed tables. A snapshot has an exact place in the stream if every transaction that
 * it sees comes before every one that it does not see. The marks go before the first of the latter.
 * Commits become visible in a slightly different order from the log's, so a snapshot may turn out
 * to have no such place, and then another is taken.
 */
#include "exporter/follow/state.h"

#include "common/base/clock.h"
#include "common/base/log.h"

#include <string.h>

/* A snapshot holds back vacuuming, so none is taken until the stream is about to reach it. */
#define NEAR_THE_HEAD (UINT64_C(16) << 20)
#define FIRST_RETRY (200 * MILLISECONDS)
#define SCAN_ATTEMPTS 5

static bool is_steady(const Track *track)
{
    return track->sound && track->latest != NULL && track->latest->problem == NULL &&
           track->latest_at == 0 && track->copy.phase == PHASE_NONE;
}

/* NULL unless the table is ready to be verified. */
static Errand *errand_of(const Follower *follower, const Track *track)
{
    g_autoptr(Errand) errand =
        is_steady(track) ? verifier_errand(follower->export->verifier, track->latest) : NULL;
    return errand != NULL && errand->scope == NULL ? g_steal_pointer(&errand) : NULL;
}

bool audit_is_due(const Follower *follower)
{
    for (guint i = 0; i < follower->tracks->len; i++) {
        g_autoptr(Errand) errand = errand_of(follower, follower->tracks->pdata[i]);
        if (errand != NULL)
            return true;
    }
    return follower->audit.source != NULL;
}

void audit_end(Follower *follower)
{
    Audit *audit = &follower->audit;
    Error ignored;
    if (audit->scan != NULL)
        scan_finish(g_steal_pointer(&audit->scan), &ignored);
    g_clear_pointer(&audit->subjects, g_ptr_array_unref);
    g_clear_pointer(&audit->source, source_free);
    snapshot_clear(&audit->snapshot);
    audit->barrier = 0;
    audit->marked = false;
}

static bool begin(Follower *follower, Error *err)
{
    Audit *audit = &follower->audit;
    bool current = false;
    if ((audit->source = connect_for_tables(follower->config, err)) == NULL ||
        !audit->source->ops->begin(audit->source, err) ||
        !poll_in_snapshot(follower, audit->source, &current, err))
        return false;
    audit->subjects = g_ptr_array_new_with_free_func((GDestroyNotify)subject_free);
    for (guint i = 0; i < follower->tracks->len; i++) {
        const Track *track = follower->tracks->pdata[i];
        Errand *errand = errand_of(follower, track);
        if (errand != NULL)
            g_ptr_array_add(audit->subjects, subject_new(track->latest, errand));
    }
    if (!current || follower->unseen->len > 0 || audit->subjects->len == 0) {
        audit_end(follower);
        return poll_catalog(follower, err);
    }
    snapshot_copy(&audit->snapshot, &follower->poll.snapshot);
    return log_barrier(follower_db(follower), &audit->barrier, err);
}

/* A table that has had DDL since the snapshot waits for another. */
static bool place_marks(Follower *follower, Error *err)
{
    Audit *audit = &follower->audit;
    g_autoptr(GHashTable) tracks = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < follower->tracks->len; i++)
        g_hash_table_insert(tracks, ((Track *)follower->tracks->pdata[i])->label,
                            follower->tracks->pdata[i]);
    for (guint i = audit->subjects->len; i-- > 0;) {
        const Subject *subject = audit->subjects->pdata[i];
        const Track *track = g_hash_table_lookup(tracks, subject->plan->label);
        if (track == NULL || !is_steady(track) ||
            !shape_equal(track->known->shape, subject->plan->shape))
            g_ptr_array_remove_index(audit->subjects, i);
        else if (feed_flush(track->live, err))
            g_ptr_array_add(follower->parcel->steps, verifier_same_mark(subject->mark));
        else
            return false;
    }
    return audit->marked = true;
}

/* Marks that have already gone cost the importer a scan, and are never answered. */
static void withdraw_marks(Follower *follower)
{
    GPtrArray *steps = follower->parcel->steps;
    for (guint i = steps->len; i-- > 0;)
        if (((const Step *)steps->pdata[i])->action == ACTION_CHECK)
            g_ptr_array_remove_index(steps, i);
}

bool audit_transaction(Follower *follower, Error *err)
{
    Audit *audit = &follower->audit;
    if (audit->barrier == 0 || follower->skipping)
        return true;
    if (!snapshot_sees(&audit->snapshot, follower->xid))
        return audit->marked || place_marks(follower, err);
    if (audit->marked) {
        log_debug("the snapshot for verifying has no exact place in the stream");
        withdraw_marks(follower);
        audit_end(follower);
    }
    return true;
}

static bool start_scan(Follower *follower, Error *err)
{
    Audit *audit = &follower->audit;
    if ((!audit->marked && !place_marks(follower, err)) || !submit_parcel(follower, err))
        return false;
    audit->barrier = 0;
    audit->scan = scan_start(follower->export->verifier, audit->source, audit->subjects);
    return true;
}

static bool finish_scan(Follower *follower, Error *err)
{
    Audit *audit = &follower->audit;
    Verifier *verifier = follower->export->verifier;
    if (!scan_finish(g_steal_pointer(&audit->scan), err))
        return false;
    bool again = false;
    for (guint i = 0; i < audit->subjects->len; i++) {
        const Subject *subject = audit->subjects->pdata[i];
        if (subject->failure == NULL)
            continue;
        bool may_pass =
            subject->failure->kind == ERROR_TRANSIENT && audit->attempts + 1 < SCAN_ATTEMPTS;
        error_context(subject->failure, "could not verify table %s", subject->plan->source_label);
        log_failure(may_pass ? LOG_WARNING : LOG_ERROR, subject->failure);
        again |= may_pass;
        audit->abandoned += !may_pass;
        if (!may_pass && !verifier_deliver(verifier, subject->plan, subject->errand, NULL, err))
            return false;
    }
    audit->attempts = again ? audit->attempts + 1 : 0;
    audit->not_before = again ? g_get_monotonic_time() + (FIRST_RETRY << audit->attempts) : 0;
    audit_end(follower);
    return verifier_publish(verifier, err);
}

bool audit_tend(Follower *follower, Error *err)
{
    const Audit *audit = &follower->audit;
    if (audit->scan != NULL)
        return !scan_is_done(audit->scan) || finish_scan(follower, err);
    if (audit->barrier != 0)
        return follower->position < audit->barrier || start_scan(follower, err);
    bool behind =
        !follower->export->once && follower->poll.flushed > follower->position + NEAR_THE_HEAD;
    return behind || g_get_monotonic_time() < audit->not_before || !audit_is_due(follower) ||
           begin(follower, err);
}
