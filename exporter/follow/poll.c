#include "exporter/follow/state.h"

#include "common/base/clock.h"
#include "common/report/report.h"
#include "exporter/changes/filter.h"
#include "exporter/publish/rounds.h"
#include "exporter/sources/postgres/postgres.h"

#define LONGEST_PERIOD (2 * SECONDS)
/* On a very large catalog, looking takes no more than this share of the time. */
#define IDLE_FACTOR 20
/* Privileges and locks change without a trace in the fingerprint. */
#define PROBLEM_PERIOD (3 * SECONDS)
#define WHOLE_PERIOD (10 * MINUTES)
/* Transaction ids can be compared only within half of their range. */
#define HORIZON_REACH (UINT64_C(1) << 30)

#define VERSIONS "count(*) || ':' || coalesce(sum(v.xmin::text::int8), 0) FROM "
#define OF_LASTING_TABLES(column)                                                                  \
    " v JOIN pg_class c ON c.oid = v." column " WHERE c.relkind IN ('r', 'p', 'c')"                \
    " AND c.oid >= 16384 AND c.relpersistence <> 't'"

static const char look_sql[] =
    "SELECT concat_ws(' ', (SELECT " VERSIONS "pg_class" OF_LASTING_TABLES(
        "oid") "),"
               " (SELECT " VERSIONS "pg_attribute" OF_LASTING_TABLES(
                   "attrelid") " AND attnum > 0),"
                               " (SELECT " VERSIONS "pg_index" OF_LASTING_TABLES(
                                   "indrelid") "),"
                                               " (SELECT " VERSIONS
                                               "pg_inherits v), (SELECT " VERSIONS "pg_enum v),"
                                               " (SELECT " VERSIONS
                                               "pg_namespace v), (SELECT " VERSIONS
                                               "pg_publication v),"
                                               " (SELECT " VERSIONS
                                               "pg_publication_rel v)%s), txid_current_snapshot(),"
                                               " pg_current_wal_flush_lsn(), (extract(epoch FROM "
                                               "statement_timestamp()) * 1000000)::int8,"
                                               " (SELECT restart_lsn FROM pg_replication_slots "
                                               "WHERE slot_name = $1)";
static const char schema_entries_sql[] = ", (SELECT " VERSIONS "pg_publication_namespace v)";

static void forget_seen(Follower *follower)
{
    GArray *unseen = follower->unseen;
    for (guint i = unseen->len; i-- > 0;)
        if (snapshot_sees(&follower->poll.snapshot, g_array_index(unseen, uint32_t, i)))
            g_array_remove_index_fast(unseen, i);
}

/* Returns the catalog's fingerprint. */
static char *look(Follower *follower, Db *db, Error *err)
{
    Poll *poll = &follower->poll;
    int64_t began = g_get_monotonic_time();
    g_autofree char *sql =
        g_strdup_printf(look_sql, db->version >= 150000 ? schema_entries_sql : "");
    g_autoptr(PGresult) result =
        db_query_with(db, sql, (const char *const *)&follower->slot.name, 1, err);
    if (result == NULL)
        return NULL;
    int64_t now = g_get_monotonic_time();
    poll->next = now + MAX(MIN(follower->config->batch.interval, LONGEST_PERIOD),
                           IDLE_FACTOR * (now - began));
    snapshot_parse(&poll->snapshot, db_text(result, 0, 1));
    poll->flushed = lsn_parse(db_text(result, 0, 2));
    poll->source_time = db_int(result, 0, 3);
    if (poll->snapshot.xmin - poll->horizon > HORIZON_REACH)
        poll->horizon = 0;
    forget_seen(follower);
    Lsn oldest = lsn_parse(db_text(result, 0, 4));
    if (oldest != 0) {
        report_gauge(GAUGE_RETAINED_WAL, (int64_t)(poll->flushed - MIN(oldest, poll->flushed)));
        report_gauge(GAUGE_UNREAD_WAL,
                     (int64_t)(poll->flushed - MIN(follower->position, poll->flushed)));
    }
    return g_strdup(db_text(result, 0, 0));
}

static bool is_unchanged(Follower *follower, const char *fingerprint)
{
    Poll *poll = &follower->poll;
    if (g_strcmp0(fingerprint, poll->fingerprint) != 0 ||
        g_get_monotonic_time() >= poll->next_whole)
        return false;
    poll->horizon = poll->snapshot.xmin;
    return true;
}

GPtrArray *poll_select_plans(Db *db, const Capture *capture, const GPtrArray *plans, Error *err)
{
    g_autoptr(GPtrArray) selected = g_ptr_array_new_with_free_func((GDestroyNotify)plan_unref);
    for (guint i = 0; i < plans->len; i++) {
        TablePlan *plan = plans->pdata[i];
        if (plan->mode != MODE_CDC)
            continue;
        g_ptr_array_add(selected, plan_ref(plan));
        eligibility_check(plan, capture);
        if (plan->problem != NULL || plan->table->rule.where == NULL || filter_check(db, plan, err))
            continue;
        if (err->kind != ERROR_USAGE)
            return NULL;
        *plan_refuse(plan) = *err;
    }
    return g_steal_pointer(&selected);
}

static GPtrArray *describe(Follower *follower, Source *source, Error *err)
{
    g_autoptr(GPtrArray) plans = export_plan_tables(follower->export, source, err);
    if (plans == NULL || follower->capture.plugin != PLUGIN_PGOUTPUT)
        return g_steal_pointer(&plans);
    publications_free(follower->poll.publications);
    Publications *now = follower->poll.publications =
        publications_read(postgres_db(source), follower->config, err);
    if (now == NULL)
        return NULL;
    /* A new session explains what has become of it. */
    if (follower->publication_id != 0 && (now->rows.id != follower->publication_id ||
                                          (follower->reads_second && now->inserts.id == 0))) {
        ask_for_new_session(err);
        return NULL;
    }
    return g_steal_pointer(&plans);
}

/* Takes the fingerprint. `*current` is false if it had to change a publication. */
static bool take_in(Follower *follower, const GPtrArray *described, char *fingerprint,
                    bool *current, Error *err)
{
    Poll *poll = &follower->poll;
    g_free(poll->fingerprint);
    poll->fingerprint = fingerprint;
    poll->next_whole = 0;
    Db *db = follower_db(follower);
    g_autoptr(GPtrArray) plans = poll_select_plans(db, &follower->capture, described, err);
    bool changed = false;
    if (plans == NULL || (poll->publications != NULL &&
                          !publications_mend(db, poll->publications, plans, &changed, err)))
        return false;
    *current = !changed;
    if (changed)
        return true;

    bool has_problems = false;
    for (guint i = 0; i < plans->len; i++) {
        const TablePlan *plan = plans->pdata[i];
        has_problems |= plan->problem != NULL;
        if (poll->publications != NULL)
            publications_annotate(poll->publications, plan);
    }
    if (!reconcile_tracks(follower, plans, err))
        return false;
    poll->horizon = poll->snapshot.xmin;
    poll->next_whole = g_get_monotonic_time() + (has_problems ? PROBLEM_PERIOD : WHOLE_PERIOD);
    return true;
}

bool poll_in_snapshot(Follower *follower, Source *source, bool *current, Error *err)
{
    g_autofree char *fingerprint = look(follower, postgres_db(source), err);
    *current = true;
    if (fingerprint == NULL || is_unchanged(follower, fingerprint))
        return fingerprint != NULL;
    g_autoptr(GPtrArray) plans = describe(follower, source, err);
    return plans != NULL && take_in(follower, plans, g_steal_pointer(&fingerprint), current, err);
}

bool poll_catalog(Follower *follower, Error *err)
{
    Source *control = follower->control;
    if (g_get_monotonic_time() < follower->poll.next_whole) {
        g_autofree char *fingerprint = look(follower, follower_db(follower), err);
        if (fingerprint == NULL || is_unchanged(follower, fingerprint))
            return fingerprint != NULL;
    }
    for (bool current = false; !current;) {
        g_autofree char *fingerprint =
            control->ops->begin(control, err) ? look(follower, follower_db(follower), err) : NULL;
        g_autoptr(GPtrArray) plans = fingerprint == NULL ? NULL : describe(follower, control, err);
        if (plans == NULL || !control->ops->end(control, err) ||
            !take_in(follower, plans, g_steal_pointer(&fingerprint), &current, err))
            return false;
    }
    return true;
}
