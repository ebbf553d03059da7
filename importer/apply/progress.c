#include "importer/apply/progress.h"

#include "common/base/log.h"
#include "common/report/report.h"
#include "importer/verify/verdict.h"

#include <inttypes.h>

static void report_parked(const char *label, const char *why)
{
    log_warning("table %s is parked, and stale until `redferry-export resync` copies it: %s", label,
                why);
    report_table(label, TABLE_STALE, why);
}

void progress_restore(const Books *books)
{
    g_autoptr(GList) entries = g_hash_table_get_values(books->entries);
    for (const GList *item = entries; item != NULL; item = item->next) {
        const Entry *entry = item->data;
        g_autofree char *label = table_label(entry->source_schema, entry->source_name);
        if (entry->stale != NULL)
            report_parked(label, entry->stale);
    }
}

void progress_begin(Books *books, const GArray *tasks)
{
    for (guint i = 0; i < tasks->len; i++) {
        const Task *task = &g_array_index(tasks, Task, i);
        if (task->step->action != ACTION_GATHER || task->park != NULL)
            continue;
        g_autofree char *side = books_side(books, task->step);
        g_autofree char *label = shape_label(task->step->shape);
        if (!g_hash_table_contains(books->copies, side))
            report_copy_begun(label, 0);
    }
}

static void report_task(const Task *task, const Transaction *transaction)
{
    const Step *step = task->step;
    g_autofree char *label = shape_label(step->shape);
    if (step->action == ACTION_CHECK)
        return;
    if (task->park != NULL) {
        report_parked(label, task->park);
        return;
    }
    if (step->old_name != NULL) {
        g_autofree char *old = table_label(step->old_schema, step->old_name);
        report_table(old, TABLE_GONE, "renamed");
    }
    if (step->action == ACTION_GATHER && !transaction->gathered)
        report_copy_rows(label, step_rows(step));
    if (step->action == ACTION_REPLACE && step->copy != NULL)
        log_info("the copy of %s has landed", label);
    if (step_is_visible(step) &&
        (step->scope == NULL ||
         books_entry(transaction->books, step->shape->schema, step->shape->name)->stale == NULL))
        report_table(label, TABLE_CURRENT, NULL);
}

void progress_commit(const GPtrArray *batches, const GArray *tasks, const Transaction *transaction)
{
    int64_t rows = 0;
    for (guint i = 0; i < tasks->len; i++) {
        const Task *task = &g_array_index(tasks, Task, i);
        report_task(task, transaction);
        if (task->park != NULL)
            continue;
        rows += step_rows(task->step);
        for (guint j = 0; j < task->step->files->len; j++)
            report_count(COUNT_BYTES, ((const StagedFile *)task->step->files->pdata[j])->bytes);
    }
    const Batch *first = batches->pdata[0];
    const Batch *last = batches->pdata[batches->len - 1];
    report_count(COUNT_ROWS, rows);
    report_count(COUNT_BATCHES, batches->len);
    report_count(COUNT_SET_ASIDE, transaction->set_aside);
    report_batch(last->number, last->position, last->source_time);
    for (guint i = 0; i < transaction->verdicts->len; i++)
        verdict_announce(transaction->verdicts->pdata[i]);
    if (transaction->set_aside > 0)
        log_warning("set aside %" PRId64 " values that the target cannot hold, in " OWN_SCHEMA
                    "." UNFIT_TABLE_NAME,
                    transaction->set_aside);
    if (first == last)
        log_info("applied batch %" PRId64 ": %" PRId64 " rows", last->number, rows);
    else
        log_info("applied batches %" PRId64 " to %" PRId64 ": %" PRId64 " rows", first->number,
                 last->number, rows);
}
