#include "exporter/modes/run.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/report/report.h"
#include "exporter/modes/cursor.h"
#include "exporter/modes/digests.h"
#include "exporter/modes/fingerprint.h"
#include "exporter/modes/job.h"
#include "exporter/modes/lookout.h"
#include "exporter/tables/copier.h"

#define SECTION "modes"
#define SECTION_FORMAT 1

struct Runner {
    Export *export;
    cJSON *records; /* by label */
};

typedef struct {
    Runner *runner;
    Export *export;
    Source *source;
    IsDue *is_due;
    void *context;
    Outcome *outcome;
    int64_t round;
    bool has_cdc_tables;
    GPtrArray *jobs;       /* of the present snapshot */
    bool spoiled;          /* a table's failure has cost that snapshot */
    GHashTable *sightings; /* signature -> what cursor_sight gave */
    char **open;           /* transactions */
    Parcel *parcel;        /* borrowed, until it is published */
} Run;

Runner *runner_new(Export *export, Error *err)
{
    const cJSON *section = json_get(export->origin->state, SECTION);
    if (section != NULL && !format_is_known(section, SECTION_FORMAT, err))
        return NULL;
    const cJSON *records = json_get(section, "tables");
    Runner *runner = g_new(Runner, 1);
    *runner = (Runner){export, records ? cJSON_Duplicate(records, true) : cJSON_CreateObject()};
    return runner;
}

void runner_free(Runner *runner)
{
    if (runner != NULL)
        cJSON_Delete(runner->records);
    g_free(runner);
}

bool runner_is_asked(const Runner *runner, const TablePlan *plan)
{
    g_autoptr(Errand) errand = verifier_errand(runner->export->verifier, plan);
    return errand != NULL ||
           job_is_requested(runner->export, plan, json_get(runner->records, plan->label));
}

void outcome_clear(Outcome *outcome)
{
    g_clear_pointer(&outcome->plans, g_ptr_array_unref);
    g_clear_pointer(&outcome->failures, g_hash_table_unref);
}

static void run_clear(Run *run)
{
    g_ptr_array_unref(run->jobs);
    g_hash_table_unref(run->sightings);
    g_strfreev(run->open);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

static void fail_table(Run *run, const TablePlan *plan, const Error *failure)
{
    log_failure(failure->kind == ERROR_TRANSIENT ? LOG_WARNING : LOG_ERROR, failure);
    report_table(plan->label, TABLE_FAILED, failure->message);
    g_hash_table_insert(run->outcome->failures, g_strdup(plan->label),
                        g_memdup2(failure, sizeof *failure));
}

/* Returns false if the failure is not the table's own. */
static bool fail_job(Run *run, Job *job, Error *err)
{
    if (err->kind == ERROR_STOPPED || !staging_wait(publisher_staging(run->export->publisher), err))
        return false;
    /* Bad data, something unsupported, bad syntax or a missing privilege. */
    if (g_str_has_prefix(err->code, "22") || g_str_has_prefix(err->code, "0A") ||
        g_str_has_prefix(err->code, "42"))
        err->kind = ERROR_USAGE;
    if (error_has_code(err, "42501") && *err->hint == '\0')
        error_hint(err,
                   "Grant the user in source.url USAGE on the schema and SELECT on the table.");
    fail_table(run, job->plan, err);
    job->failed = true;
    return true;
}

/* A table that comes back, from another mode too, must not find its old record. */
static void drop_other_records(Run *run, const GPtrArray *plans)
{
    g_autoptr(GHashTable) by_label = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < plans->len; i++)
        g_hash_table_insert(by_label, ((TablePlan *)plans->pdata[i])->label, plans->pdata[i]);
    cJSON *records = run->runner->records;
    for (cJSON *record = records->child, *next; record != NULL; record = next) {
        next = record->next;
        const TablePlan *plan = g_hash_table_lookup(by_label, record->string);
        if (plan == NULL)
            report_table(record->string, TABLE_GONE, NULL);
        if (plan == NULL || plan->mode == MODE_CDC)
            cJSON_Delete(cJSON_DetachItemViaPointer(records, record));
    }
}

static bool choose_jobs(Run *run, Error *err)
{
    Outcome *outcome = run->outcome;
    g_ptr_array_set_size(run->jobs, 0);
    g_ptr_array_set_size(outcome->plans, 0);
    run->spoiled = false;
    run->round = rounds_current(run->export->rounds);
    if (!run->source->ops->begin(run->source, err))
        return false;
    g_autoptr(GPtrArray) plans = export_plan_tables(run->export, run->source, err);
    if (plans == NULL)
        return false;
    drop_other_records(run, plans);
    for (guint i = 0; i < plans->len; i++) {
        const TablePlan *plan = plans->pdata[i];
        run->has_cdc_tables |= plan->mode == MODE_CDC;
        if (plan->mode == MODE_CDC)
            continue;
        g_ptr_array_add(outcome->plans, plan_ref(plan));
        if (g_hash_table_contains(outcome->failures, plan->label) ||
            !run->is_due(run->context, plan))
            continue;
        if (plan->problem != NULL)
            fail_table(run, plan, plan->problem);
        else
            g_ptr_array_add(
                run->jobs, job_new(run->export, plan, json_get(run->runner->records, plan->label)));
    }
    if (run->jobs->len > 0)
        parcel_hold(run->parcel, NULL);
    return true;
}

/* A request that came meanwhile needs a later snapshot, or its table would be copied twice. */
static bool begin_jobs(Run *run, Error *err)
{
    while (choose_jobs(run, err)) {
        if (run->round == rounds_current(run->export->rounds))
            return true;
        if (!run->source->ops->end(run->source, err))
            break;
    }
    return false;
}

typedef bool Visit(Run *run, Job *job, Source *reader, Error *err);

static bool visit_jobs(Run *run, Visit *visit, Error *err)
{
    g_autoptr(Lookout) lookout = lookout_new(run->source);
    for (guint i = 0; i < run->jobs->len && !run->spoiled; i++) {
        Job *job = run->jobs->pdata[i];
        Source *reader = lookout_reader(lookout, err);
        if (reader == NULL)
            return false;
        if (visit(run, job, reader, err))
            continue;
        error_context(err, "could not export table %s", job->plan->source_label);
        if (!fail_job(run, job, err))
            return false;
        run->spoiled = !lookout_recover(lookout);
    }
    return true;
}

static bool sight(Run *run, Job *job, Source *reader, Error *err)
{
    if (job->plan->shape->cursor == NULL)
        return true;
    cJSON *sighting = cursor_sight(reader, job->plan, json_get(job->before, "cursor"), err);
    if (sighting != NULL)
        g_hash_table_insert(run->sightings, job_signature(job->plan), sighting);
    return sighting != NULL;
}

static bool examine(Run *run, Job *job, Source *reader, Error *err)
{
    const cJSON *sighting =
        g_hash_table_lookup(run->sightings, json_string(job->after, "signature"));
    return job_examine(job, run->export, reader, sighting, run->open, err);
}

static bool verify(Run *run, Job *job, Source *reader, Error *err)
{
    return job_verify(job, run->export, reader, err);
}

static bool has_errands(const Run *run)
{
    for (guint i = 0; i < run->jobs->len; i++) {
        g_autoptr(Errand) errand =
            verifier_errand(run->export->verifier, ((const Job *)run->jobs->pdata[i])->plan);
        if (errand != NULL)
            return true;
    }
    return false;
}

static bool has_cursor_jobs(const Run *run)
{
    for (guint i = 0; i < run->jobs->len; i++)
        if (((const Job *)run->jobs->pdata[i])->plan->shape->cursor != NULL)
            return true;
    return false;
}

/* Ends with the snapshot begun in which the rows are to be read. */
static bool prepare(Run *run, Error *err)
{
    Source *source = run->source;
    if (!begin_jobs(run, err))
        return false;
    if (!has_cursor_jobs(run))
        return true;
    g_clear_pointer(&run->open, g_strfreev);
    return visit_jobs(run, sight, err) && source->ops->end(source, err) &&
           (source->ops->open_transactions == NULL ||
            source->ops->open_transactions(source, &run->open, err)) &&
           begin_jobs(run, err);
}

static bool copy_tables(Run *run, Error *err)
{
    g_autoptr(GPtrArray) jobs = g_ptr_array_new(), plans = g_ptr_array_new();
    bool taps = false;
    for (guint i = 0; i < run->jobs->len; i++) {
        Job *job = run->jobs->pdata[i];
        if (job->needs_copier && !job->failed) {
            g_ptr_array_add(jobs, job);
            g_ptr_array_add(plans, job->plan);
            taps |= job->needs_tap;
        }
    }
    if (jobs->len == 0)
        return true;
    Source *source = run->source;
    g_autoptr(Source) tap = taps ? fingerprint_tap(source) : NULL;
    g_autoptr(Copier) copier = copier_start(run->export, tap != NULL ? tap : source, plans);
    while (!copier_wait(copier, HOURS))
        continue;
    for (guint i = 0; i < jobs->len && !run->spoiled; i++) {
        Job *job = jobs->pdata[i];
        if (copier_progress(copier, i, err) == COPY_GATHERED) {
            g_autofree char *fingerprint = tap != NULL ? fingerprint_tapped(tap, job->plan) : NULL;
            job_copied(job, copier_id(copier, i), fingerprint);
        } else if (fail_job(run, job, err)) {
            run->spoiled = source->ops->join == NULL;
        } else {
            return false;
        }
    }
    return true;
}

/* Each spoiled snapshot leaves one table fewer to try. */
static bool read_tables(Run *run, Error *err)
{
    do {
        if (!prepare(run, err) || !visit_jobs(run, examine, err) ||
            (!run->spoiled && !copy_tables(run, err)) ||
            (!run->spoiled && has_errands(run) && !visit_jobs(run, verify, err)) ||
            !run->source->ops->end(run->source, err))
            return false;
    } while (run->spoiled);
    return true;
}

static void pack_job(Run *run, Job *job, Parcel *parcel)
{
    while (job->steps->len > 0) {
        Step *step = g_ptr_array_steal_index(job->steps, 0);
        step->at = run->source->snapshot_time;
        g_ptr_array_add(parcel->steps, step);
    }
    if (json_get(job->after, "round") == NULL)
        json_add_int(job->after, "round", run->round);
    cJSON_DeleteItemFromObjectCaseSensitive(run->runner->records, job->plan->label);
    cJSON_AddItemToObject(run->runner->records, job->plan->label, g_steal_pointer(&job->after));
}

static bool publish(Run *run, Parcel **parcel, Error *err)
{
    Publisher *publisher = run->export->publisher;
    bool is_news = false;
    for (guint i = 0; i < run->jobs->len; i++) {
        Job *job = run->jobs->pdata[i];
        if (job->failed)
            continue;
        is_news |= job->is_news || job->steps->len > 0;
        pack_job(run, job, *parcel);
    }
    cJSON *section = cJSON_CreateObject();
    json_add_int(section, "format", SECTION_FORMAT);
    cJSON_AddItemToObject(section, "tables", cJSON_Duplicate(run->runner->records, true));
    /* A batch takes notes after parcels, so no older note may be left to overrule this state. */
    publisher_note(publisher, SECTION, NULL);
    if (!is_news) {
        publisher_note(publisher, SECTION, section);
        return true;
    }
    (*parcel)->section = SECTION;
    (*parcel)->state = section;
    (*parcel)->source_time = run->has_cdc_tables ? 0 : run->source->snapshot_time;
    return publisher_wait(publisher, publisher_submit(publisher, g_steal_pointer(parcel)), err) &&
           digests_sweep(run->export->store, run->runner->records, err);
}

static bool publish_sums(const Run *run, Error *err)
{
    Verifier *verifier = run->export->verifier;
    bool any = false;
    for (guint i = 0; i < run->jobs->len; i++) {
        Job *job = run->jobs->pdata[i];
        any |= job->sums != NULL;
        if (job->sums != NULL &&
            !verifier_deliver(verifier, job->plan, job->errand, g_steal_pointer(&job->sums), err))
            return false;
    }
    return !any || verifier_publish(verifier, err);
}

bool runner_run(Runner *runner, Source *source, IsDue *is_due, void *context, Outcome *outcome,
                Error *err)
{
    Export *export = runner->export;
    outcome->plans = g_ptr_array_new_with_free_func((GDestroyNotify)plan_unref);
    outcome->failures = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_auto(Run) run = {.runner = runner,
                       .export = export,
                       .source = source,
                       .is_due = is_due,
                       .context = context,
                       .outcome = outcome,
                       .jobs = g_ptr_array_new_with_free_func((GDestroyNotify)job_free),
                       .sightings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                          (GDestroyNotify)cJSON_Delete)};
    /* A run with no table to read must not keep the importer from sweeping. */
    g_autoptr(Parcel) parcel = run.parcel = parcel_new_idle(export->publisher);
    if (!read_tables(&run, err) || !publish(&run, &parcel, err) || !publish_sums(&run, err))
        return false;
    for (guint i = 0; i < run.jobs->len; i++) {
        const Job *job = run.jobs->pdata[i];
        if (!job->failed)
            report_table(job->plan->label, TABLE_CURRENT, NULL);
    }
    if (!run.has_cdc_tables && g_hash_table_size(outcome->failures) == 0)
        report_caught_up(source->snapshot_time);
    return true;
}
