#include "importer/verify/verdict.h"

#include "common/base/log.h"
#include "common/batch/request.h"
#include "common/checksum/form.h"
#include "common/report/report.h"

#include <inttypes.h>

/* The labels of the tables whose last verdict was bad. It outlasts sessions, on the main thread. */
static GHashTable *unsound;

/* Without deletes the target may have more rows, and without inserts or updates any others. */
static bool operations_explain(const Shape *shape, Bucket source, Bucket target)
{
    unsigned adding = OPERATION_INSERT | OPERATION_UPDATE;
    return (shape->operations & adding) != adding ||
           (shape->operations != OPERATION_ALL && target.rows > source.rows);
}

static void note_unchecked_columns(GString *note, const Shape *shape)
{
    const char *opening = "; only NULL or not is compared in ";
    for (size_t i = 0; i < shape->column_count; i++) {
        if (form_of(&shape->columns[i]) != FORM_PRESENCE)
            continue;
        g_string_append_printf(note, "%s\"%s\"", opening, shape->columns[i].name);
        opening = ", ";
    }
}

Verdict *verdict_new(const Step *step, Engine engine, const Bucket *measured)
{
    size_t count = step->check->bucket_count;
    g_autoptr(GPtrArray) expected = g_ptr_array_new_with_free_func(g_free);
    for (char **sums = step->check->sums[engine]; *sums != NULL; sums++)
        g_ptr_array_add(expected, sums_parse(*sums, count));

    Verdict *verdict = g_new(Verdict, 1);
    *verdict = (Verdict){.label = shape_label(step->shape),
                         .differing = {.engine = engine, .bucket_count = count}};
    uint64_t source_rows = 0, target_rows = 0;
    size_t differing = 0;
    for (size_t i = 0; i < count; i++) {
        Bucket source = {0};
        bool equal = false;
        for (guint spelling = 0; spelling < expected->len && !equal; spelling++) {
            source = ((const Bucket *)expected->pdata[spelling])[i];
            equal = source.rows == measured[i].rows && source.sum == measured[i].sum;
        }
        source_rows += source.rows;
        target_rows += measured[i].rows;
        if (equal)
            continue;
        differing++;
        verdict->differing.chosen[i] = true;
        if (verdict->finding != FINDING_DIFFERENT)
            verdict->finding = operations_explain(step->shape, source, measured[i])
                                   ? FINDING_UNDECIDED
                                   : FINDING_DIFFERENT;
    }

    GString *note = g_string_new(NULL);
    if (differing == 0)
        g_string_printf(note, "%" PRIu64 " rows", source_rows);
    else
        g_string_printf(note,
                        "%zu of %zu buckets differ; the source has %" PRIu64
                        " rows and the target %" PRIu64,
                        differing, count, source_rows, target_rows);
    if (verdict->finding == FINDING_UNDECIDED)
        g_string_append(note, ", which its `operations` allow");
    note_unchecked_columns(note, step->shape);
    verdict->note = g_string_free(note, false);
    return verdict;
}

Verdict *verdict_of_failure(const Step *step, const char *why)
{
    Verdict *verdict = g_new(Verdict, 1);
    *verdict = (Verdict){
        .label = shape_label(step->shape), .finding = FINDING_FAILED, .note = g_strdup(why)};
    return verdict;
}

void verdict_free(Verdict *verdict)
{
    g_free(verdict->label);
    g_free(verdict->note);
    g_free(verdict);
}

bool verdict_request_repair(Verdict *verdict, Store *store, Error *err)
{
    if (verdict->finding == FINDING_EQUAL)
        return true;
    g_autoptr(Request) request = request_new(REQUEST_VERIFY, (char *[]){verdict->label, NULL});
    request->scope = g_memdup2(&verdict->differing, sizeof verdict->differing);
    return verdict->repairing = request_post(store, request, err);
}

void verdict_announce(const Verdict *verdict)
{
    bool sound = verdict->finding == FINDING_EQUAL || verdict->finding == FINDING_UNDECIDED;
    report_verification(verdict->label, sound, verdict->note);
    if (unsound == NULL)
        unsound = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (sound) {
        g_hash_table_remove(unsound, verdict->label);
        log_info("verified table %s: %s", verdict->label, verdict->note);
        return;
    }
    g_hash_table_add(unsound, g_strdup(verdict->label));
    Error problem;
    if (verdict->finding == FINDING_FAILED) {
        error_set(&problem, ERROR_DECISION, "could not verify table %s: %s", verdict->label,
                  verdict->note);
        error_hint(&problem, verdict->repairing ? "The exporter has been asked to copy it again."
                                                : "Mend the table on the target and verify again, "
                                                  "or run `redferry-export resync` for it.");
    } else {
        error_set(&problem, ERROR_DECISION, "table %s differs from its source: %s", verdict->label,
                  verdict->note);
        error_hint(&problem,
                   verdict->repairing
                       ? "The exporter has been asked to send those buckets again."
                       : "Run `redferry-export verify --repair` to send those buckets again.");
    }
    log_failure(LOG_ERROR, &problem);
}

bool verdicts_conclude(Error *err)
{
    guint count = unsound == NULL ? 0 : g_hash_table_size(unsound);
    if (count == 0)
        return true;
    error_set(err, ERROR_DECISION, "%u table%s failed verification; every batch was applied", count,
              count == 1 ? "" : "s");
    return error_hint(err, "`redferry-export verify --repair` sends what differs again. If that is "
                           "what ran, the exporter's next run does so.");
}
