#include "exporter/verify/verifier.h"

#include "common/base/log.h"
#include "common/base/thread.h"
#include "common/batch/request.h"
#include "exporter/tables/mask.h"
#include "exporter/verify/warehouse.h"

#include <string.h>

#define SECTION "verify"
#define FEW_BUCKETS 256
#define MANY_ROWS 1000000
/* Sums travel in the batch object, whose size is limited. */
#define SUM_BYTES_PER_BATCH ((size_t)4 << 20)

struct Verifier {
    const Export *export;
    pthread_mutex_t lock; /* guards all below */
    GHashTable *errands;  /* by label */
    int64_t serial;
    int64_t scheduled; /* when verify_every last fell due */
    size_t unpublished_bytes;
};

void errand_free(Errand *errand)
{
    if (errand != NULL)
        g_free(errand->scope);
    g_free(errand);
}

static void add_errand(Verifier *verifier, const char *label, bool repair, const Scope *scope)
{
    Errand *errand = g_hash_table_lookup(verifier->errands, label);
    if (errand == NULL)
        g_hash_table_insert(verifier->errands, g_strdup(label), errand = g_new0(Errand, 1));
    errand->serial = ++verifier->serial;
    errand->repair |= repair;
    if (scope == NULL)
        return;
    g_autofree Scope *earlier = errand->scope;
    errand->scope = g_memdup2(scope, sizeof *scope);
    if (earlier != NULL && earlier->bucket_count == scope->bucket_count)
        for (size_t i = 0; i < scope->bucket_count; i++)
            errand->scope->chosen[i] |= earlier->chosen[i];
}

Verifier *verifier_new(const Export *export)
{
    const cJSON *section = json_get(export->origin->state, SECTION);
    Verifier *verifier = g_new(Verifier, 1);
    *verifier = (Verifier){.export = export,
                           .errands = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                            (GDestroyNotify)errand_free),
                           .scheduled = json_int(section, "scheduled", 0)};
    pthread_mutex_init(&verifier->lock, NULL);
    const cJSON *errands = json_get(section, "errands"), *stored = NULL;
    cJSON_ArrayForEach (stored, errands) {
        g_autofree Scope *scope = scope_from_json(json_get(stored, "scope"));
        if (stored->string != NULL)
            add_errand(verifier, stored->string, json_flag(stored, "repair"), scope);
    }
    return verifier;
}

void verifier_free(Verifier *verifier)
{
    if (verifier != NULL)
        g_hash_table_unref(verifier->errands);
    g_free(verifier);
}

static int64_t submit_state(Verifier *verifier)
{
    LOCKED(&verifier->lock);
    Parcel *parcel = parcel_new(verifier->export->publisher);
    parcel->section = SECTION;
    parcel->state = cJSON_CreateObject();
    json_add_int(parcel->state, "scheduled", verifier->scheduled);
    cJSON *errands = cJSON_AddObjectToObject(parcel->state, "errands");
    GHashTableIter all;
    g_hash_table_iter_init(&all, verifier->errands);
    for (void *label, *value; g_hash_table_iter_next(&all, &label, &value);) {
        const Errand *errand = value;
        cJSON *stored = cJSON_AddObjectToObject(errands, label);
        json_add_flag(stored, "repair", errand->repair);
        if (errand->scope != NULL)
            cJSON_AddItemToObject(stored, "scope", scope_to_json(errand->scope));
    }
    verifier->unpublished_bytes = 0;
    return publisher_submit(verifier->export->publisher, parcel);
}

bool verifier_publish(Verifier *verifier, Error *err)
{
    return publisher_wait(verifier->export->publisher, submit_state(verifier), err);
}

static bool add_errands_for_all(Verifier *verifier, bool repair, Error *err)
{
    g_autoptr(Source) source = source_open(verifier->export->config, err);
    g_autoptr(GPtrArray) tables = source == NULL ? NULL : source->ops->describe(source, err);
    if (tables == NULL)
        return false;
    g_autoptr(GPtrArray) plans = export_plan(source, tables);
    LOCKED(&verifier->lock);
    for (guint i = 0; i < plans->len; i++)
        add_errand(verifier, ((const TablePlan *)plans->pdata[i])->label, repair, NULL);
    return true;
}

static bool take_request(Verifier *verifier, const Request *request, Error *err)
{
    if (request->tables == NULL)
        return add_errands_for_all(verifier, request->repair, err);
    LOCKED(&verifier->lock);
    for (char **label = request->tables; *label != NULL; label++)
        add_errand(verifier, *label, request->repair, request->scope);
    return true;
}

/* The first period begins when the key is first seen. */
static bool follow_schedule(Verifier *verifier, bool *changed, Error *err)
{
    int64_t period = verifier->export->config->source.verify_every, now = g_get_real_time();
    if (period == 0 || now - verifier->scheduled < period)
        return true;
    if (verifier->scheduled > 0 && !add_errands_for_all(verifier, false, err))
        return false;
    LOCKED(&verifier->lock);
    verifier->scheduled = now;
    return *changed = true;
}

bool verifier_take_requests(Verifier *verifier, const GPtrArray *requests, Error *err)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < requests->len; i++) {
        const Request *request = requests->pdata[i];
        if (request->kind != REQUEST_VERIFY)
            continue;
        if (!take_request(verifier, request, err))
            return false;
        g_ptr_array_add(keys, request_key(request->id));
    }
    bool changed = keys->len > 0;
    return follow_schedule(verifier, &changed, err) &&
           (!changed || verifier_publish(verifier, err)) &&
           (keys->len == 0 || store_remove(verifier->export->store,
                                           (const char *const *)keys->pdata, keys->len, err));
}

int64_t verifier_serial(Verifier *verifier)
{
    LOCKED(&verifier->lock);
    return verifier->serial;
}

Errand *verifier_errand(Verifier *verifier, const TablePlan *plan)
{
    LOCKED(&verifier->lock);
    Errand *errand = g_memdup2(g_hash_table_lookup(verifier->errands, plan->label), sizeof *errand);
    if (errand != NULL)
        errand->scope = g_memdup2(errand->scope, sizeof(Scope));
    return errand;
}

static Step *check_step(const Shape *shape, Check check)
{
    Step *step = step_new(ACTION_CHECK, shape, NULL);
    step->check = g_memdup2(&check, sizeof check);
    return step;
}

Step *verifier_mark(const TablePlan *plan, const Errand *errand)
{
    size_t bucket_count = plan->table->rows < MANY_ROWS ? FEW_BUCKETS : MOST_BUCKETS;
    return check_step(plan->shape, (Check){random_hex(8), bucket_count, .repair = errand->repair});
}

Step *verifier_same_mark(const Step *mark)
{
    const Check *check = mark->check;
    return check_step(mark->shape,
                      (Check){g_strdup(check->id), check->bucket_count, .repair = check->repair});
}

typedef struct {
    Sink sink;
    Masker *masker;
    Summer *summer;
} SumSink;

static bool sum_row(Sink *base, const Cell *cells, Error *err G_GNUC_UNUSED)
{
    SumSink *sink = (SumSink *)base;
    summer_add(sink->summer, masker_row(sink->masker, cells));
    return true;
}

Step *verifier_sum(Source *reader, const TablePlan *plan, const Step *mark, Error *err)
{
    g_autoptr(Masker) masker = masker_new(plan);
    g_autoptr(Summer) summer = summer_new(plan->shape, mark->check->bucket_count);
    SumSink sink = {{.row = sum_row}, masker, summer};
    g_autofree char *rest = NULL;
    if (!warehouse_sum(reader, plan, summer, mark->check->bucket_count, &rest, err))
        return NULL;
    Selection selection = plan_selection(plan);
    selection.condition = rest;
    if (!reader->ops->read(reader, &selection, &sink.sink, err))
        return NULL;
    Step *step = verifier_same_mark(mark);
    summer_finish(summer, step->check);
    return step;
}

void verifier_repaired(Verifier *verifier, const TablePlan *plan, const Errand *errand)
{
    LOCKED(&verifier->lock);
    Errand *pending = g_hash_table_lookup(verifier->errands, plan->label);
    if (pending != NULL && pending->scope != NULL && errand->scope != NULL &&
        pending->scope->bucket_count == errand->scope->bucket_count &&
        memcmp(pending->scope->chosen, errand->scope->chosen, sizeof errand->scope->chosen) == 0)
        g_clear_pointer(&pending->scope, g_free);
}

/* Returns whether the waiting sums fill a batch. */
static bool submit_sums(Verifier *verifier, const TablePlan *plan, const Errand *errand, Step *sums)
{
    LOCKED(&verifier->lock);
    const Errand *pending = g_hash_table_lookup(verifier->errands, plan->label);
    if (pending != NULL && pending->serial == errand->serial)
        g_hash_table_remove(verifier->errands, plan->label);
    if (sums == NULL)
        return false;
    log_info("sending the checksums of table %s", plan->label);
    for (size_t engine = 0; engine < ENGINE_COUNT; engine++)
        for (char **text = sums->check->sums[engine]; *text != NULL; text++)
            verifier->unpublished_bytes += strlen(*text);
    Parcel *parcel = parcel_new(verifier->export->publisher);
    g_ptr_array_add(parcel->steps, sums);
    parcel->patient = true;
    publisher_submit(verifier->export->publisher, parcel);
    return verifier->unpublished_bytes >= SUM_BYTES_PER_BATCH;
}

bool verifier_deliver(Verifier *verifier, const TablePlan *plan, const Errand *errand, Step *sums,
                      Error *err)
{
    return !submit_sums(verifier, plan, errand, sums) || verifier_publish(verifier, err);
}
