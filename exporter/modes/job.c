#include "exporter/modes/job.h"

#include "common/base/log.h"
#include "common/batch/reader.h"
#include "common/report/report.h"
#include "exporter/modes/compare.h"
#include "exporter/modes/cursor.h"
#include "exporter/modes/digests.h"
#include "exporter/modes/fingerprint.h"
#include "exporter/tables/stage.h"
#include "exporter/verify/warehouse.h"

#include <string.h>

char *job_signature(const TablePlan *plan)
{
    g_autoptr(cJSON) json = shape_to_json(plan->shape);
    json_add_string(json, "definition", plan->definition);
    json_add_string(json, "source", plan->source_label);
    json_add_int(json, "mode", plan->mode);
    /* A column that was dropped and added again has lost its values, though no cursor moved. */
    for (size_t i = 0; plan->shape->cursor != NULL && i < plan->shape->column_count; i++)
        json_add_int(json, "number", plan->table->columns[plan->columns[i]].number);
    json_add_string(json, "mask_key", plan->any_masked ? plan->mask_key : NULL);
    g_autofree char *text = json_print(json);
    char *signature = g_malloc(SHA256_HEX_SIZE);
    sha256_hex(text, strlen(text), signature);
    return signature;
}

bool job_is_requested(Export *export, const TablePlan *plan, const cJSON *record)
{
    return rounds_want_copy(export->rounds, plan, json_int(record, "round", 0));
}

static void set_member(cJSON *record, const char *key, cJSON *value)
{
    cJSON_DeleteItemFromObjectCaseSensitive(record, key);
    if (value != NULL)
        cJSON_AddItemToObject(record, key, value);
}

static void forget(Job *job)
{
    job->before = NULL;
    set_member(job->after, "fingerprint", NULL);
    set_member(job->after, "digests", NULL);
}

Job *job_new(Export *export, const TablePlan *plan, const cJSON *record)
{
    Job *job = g_new0(Job, 1);
    job->plan = plan_ref(plan);
    job->steps = g_ptr_array_new_with_free_func((GDestroyNotify)step_free);
    g_autofree char *signature = job_signature(plan);
    if (g_strcmp0(json_string(record, "signature"), signature) == 0 &&
        !job_is_requested(export, plan, record)) {
        job->before = record;
        job->after = cJSON_Duplicate(record, true);
    } else {
        job->after = cJSON_CreateObject();
        json_add_string(job->after, "signature", signature);
    }
    return job;
}

void job_free(Job *job)
{
    plan_unref(job->plan);
    cJSON_Delete(job->after);
    g_ptr_array_unref(job->steps);
    errand_free(job->errand);
    step_free(job->sums);
    g_free(job);
}

void job_copied(Job *job, const char *copy, const char *fingerprint)
{
    const Shape *shape = job->plan->shape;
    g_ptr_array_add(job->steps, step_new(ACTION_REPLACE, shape, copy));
    if (fingerprint != NULL)
        set_member(job->after, "fingerprint", cJSON_CreateString(fingerprint));
}

/* Records the fingerprint, and tells whether it is the one that was recorded before. */
static bool is_unchanged(Job *job, Source *reader, bool *unchanged, Error *err)
{
    const char *before = json_string(job->before, "fingerprint");
    g_autofree char *now = NULL;
    /* If the rows must be read for it, the copy will take it as it goes. */
    if ((before != NULL || reader->ops->fingerprint != NULL) &&
        !fingerprint_take(reader, job->plan, &now, err))
        return false;
    set_member(job->after, "fingerprint", now == NULL ? NULL : cJSON_CreateString(now));
    *unchanged = now != NULL && g_strcmp0(before, now) == 0;
    return true;
}

static bool examine_whole(Job *job, Source *reader, Error *err)
{
    bool unchanged = false;
    if (!is_unchanged(job, reader, &unchanged, err))
        return false;
    job->needs_copier = !unchanged;
    job->needs_tap = reader->ops->fingerprint == NULL;
    return true;
}

/* Compares the rows that meet the condition or, before a copy, only records their digests. */
static bool compare(Job *job, Export *export, Source *reader, const char *condition, Error *err)
{
    const TablePlan *plan = job->plan;
    bool by_hash = plan->mode == MODE_HASH, copies = job->before == NULL || job->needs_copier;
    bool deletes = (plan->shape->operations & OPERATION_DELETE) != 0;
    g_autoptr(Step) earlier = compare_new_digests(), later = compare_new_digests();
    g_autofree char *folder = digests_new_folder();
    if (!copies && !digests_from_json(json_get(job->before, "digests"), earlier, err))
        return false;
    Comparison comparison = {.selection = plan_selection(plan),
                             .shape = plan->shape,
                             .finds_vanished = by_hash && deletes,
                             .reads_outside =
                                 !by_hash && deletes && plan->table->rule.where != NULL,
                             .store = export->store,
                             .earlier = earlier,
                             .later = later,
                             .folder = folder,
                             .area = publisher_staging(export->publisher)};
    comparison.selection.condition = condition;
    /* A key that is new to a cursor's window may be old to the target, so the importer decides. */
    comparison.sent = by_hash && !copies ? plan->shape->operations : OPERATION_ALL;

    bool there = reader->ops->can_compare != NULL && !plan->any_masked &&
                 reader->ops->can_compare(reader, &comparison);
    /* The exporter has to read every row for its digest, so that read is the copy. */
    g_autofree char *copy = copies && by_hash && !there ? random_hex(8) : NULL;
    job->needs_copier = copies && copy == NULL;
    comparison.steps = job->needs_copier ? NULL : job->steps;
    if (copy != NULL)
        report_copy_begun(plan->label, plan->table->rows);
    if (there ? !reader->ops->compare(reader, &comparison, err)
              : !compare_here(reader, plan, &comparison, copy, err))
        return false;
    if (copy != NULL) {
        report_copy_rows(plan->label, step_rows(job->steps->pdata[0]));
        job_copied(job, copy, NULL);
    }
    if (comparison.differs || copies)
        set_member(job->after, "digests", digests_to_json(later));
    job->is_news = comparison.differs;
    return true;
}

static bool examine_hashes(Job *job, Export *export, Source *reader, Error *err)
{
    bool unchanged = false;
    if (reader->ops->fingerprint != NULL && !is_unchanged(job, reader, &unchanged, err))
        return false;
    return unchanged || compare(job, export, reader, NULL, err);
}

static bool examine_window(Job *job, Export *export, Source *reader, const cJSON *sighting,
                           char *const *open, Error *err)
{
    const TablePlan *plan = job->plan;
    int64_t period = plan->table->rule.reconcile_every, now = reader->snapshot_time;
    if (period > 0 && now - json_int(job->before, "reconciled", 0) >= period) {
        if (!examine_whole(job, reader, err))
            return false;
        set_member(job->after, "reconciled", NULL);
        json_add_int(job->after, "reconciled", now);
    }
    const cJSON *position = json_get(job->before, "cursor");
    cJSON *next = cursor_advance(plan, position, sighting, open);
    set_member(job->after, "cursor", next);
    bool copies = job->before == NULL || job->needs_copier;
    g_autofree char *window = cursor_window(reader, plan, copies ? next : position);
    if (!compare(job, export, reader, window, err))
        return false;
    /* The target no longer holds the rows of which the fingerprint was taken. */
    if (!copies && job->is_news)
        set_member(job->after, "fingerprint", NULL);
    return true;
}

static bool examine(Job *job, Export *export, Source *reader, const cJSON *sighting,
                    char *const *open, Error *err)
{
    const TablePlan *plan = job->plan;
    if (plan->shape->cursor != NULL)
        return examine_window(job, export, reader, sighting, open, err);
    if (plan->mode == MODE_HASH && plan->shape->key_count > 0)
        return examine_hashes(job, export, reader, err);
    if (plan->mode != MODE_FULL || !export->once)
        return examine_whole(job, reader, err);
    /* Whoever schedules a full load expects it to put the target right, whatever has changed. */
    forget(job);
    job->needs_copier = true;
    return true;
}

bool job_examine(Job *job, Export *export, Source *reader, const cJSON *sighting, char *const *open,
                 Error *err)
{
    if (examine(job, export, reader, sighting, open, err))
        return true;
    if (job->before == NULL || !error_has_code(err, DAMAGE_CODE))
        return false;
    log_warning("copying table %s again: %s", job->plan->source_label, err->message);
    g_ptr_array_set_size(job->steps, 0);
    forget(job);
    return examine(job, export, reader, sighting, open, err);
}

static bool repair(Job *job, Export *export, Source *reader, Error *err)
{
    const Scope *scope = job->errand->scope;
    const Step *last = job->steps->len == 0 ? NULL : job->steps->pdata[job->steps->len - 1];
    if (scope == NULL || (last != NULL && last->action == ACTION_REPLACE))
        return true;
    g_autofree char *copy = step_new_copy_id(scope);
    Step *gather = step_new(ACTION_GATHER, job->plan->shape, copy);
    Step *replace = step_new(ACTION_REPLACE, job->plan->shape, copy);
    step_set_scope(gather, scope);
    step_set_scope(replace, scope);
    g_ptr_array_add(job->steps, gather);
    g_ptr_array_add(job->steps, replace);
    g_autofree char *narrowed = warehouse_narrow(reader, job->plan, scope);
    Selection selection = plan_selection(job->plan);
    selection.condition = narrowed;
    return stage_selection(reader, job->plan, &selection, export->store,
                           publisher_staging(export->publisher), gather, err);
}

bool job_verify(Job *job, Export *export, Source *reader, Error *err)
{
    if (job->failed || (job->errand = verifier_errand(export->verifier, job->plan)) == NULL)
        return true;
    if (!repair(job, export, reader, err))
        return false;
    Step *mark = verifier_mark(job->plan, job->errand);
    g_ptr_array_add(job->steps, mark);
    return (job->sums = verifier_sum(reader, job->plan, mark, err)) != NULL;
}
