#include "importer/receive/backlog.h"

#include "common/batch/reader.h"
#include "importer/apply/parallel.h"

#include <inttypes.h>

#define PAGE 1000
#define FETCHED_AT_ONCE 4
/* A transaction takes no further batch once it has this much. */
#define MOST_BATCHES 256
#define MOST_ITEMS 20000 /* steps, files and columns, which all take memory */
#define MOST_BYTES ((int64_t)1 << 30)

static GPtrArray *new_batches(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)batch_free);
}

static bool refuse_gap(int64_t missing, Error *err)
{
    error_set(err, ERROR_DECISION,
              "there is a gap: the target needs batch %" PRId64 ", which the store does not have",
              missing);
    error_detail(
        err,
        "Batches have been deleted or have expired, or the target is new or has been restored.");
    return error_hint(err, RECOVER_HINT);
}

static bool refuse_stream(int64_t number, Error *err)
{
    error_set(err, ERROR_DECISION,
              "batch %" PRId64
              " in the store does not belong with those that the target has applied",
              number);
    error_detail(err,
                 "The store has been wiped or restored, or two exports share a pipeline's name.");
    return error_hint(err, RECOVER_HINT);
}

static bool fetch(const Backlog *backlog, int64_t number, Batch **batch, Error *err)
{
    for (int attempt = 1;
         !batch_fetch(backlog->store, backlog->config->pipeline, number, batch, err); attempt++)
        if (err->kind != ERROR_DECISION || attempt == READER_ATTEMPTS)
            return err->kind == ERROR_DECISION && *err->hint == '\0' &&
                   error_hint(err, RECOVER_HINT);
    if (*batch != NULL)
        g_clear_pointer(&(*batch)->state, cJSON_Delete);
    return true;
}

static bool read_checkpoint(Store *store, int64_t *published, Error *err)
{
    g_auto(StoreObject) object = {0};
    if (!store_get(store, CHECKPOINT_KEY, CHECKPOINT_MAX_BYTES, &object, err))
        return err->kind == ERROR_DECISION;
    Error ignored;
    g_autoptr(cJSON) json =
        object.body == NULL ? NULL : json_parse(object.body->str, object.body->len, &ignored);
    *published = json_int(json, "batch", 0);
    return true;
}

/* With nothing after the ledger, a store that has started anew would otherwise look idle. */
static bool check_head(Backlog *backlog, const Ledger *ledger, bool listed, Error *err)
{
    if (listed && !backlog->head_checked) {
        g_autoptr(Batch) head = NULL;
        if (!fetch(backlog, ledger->number, &head, err) && err->kind != ERROR_DECISION)
            return false;
        if (head != NULL && strcmp(head->hash, ledger->hash) != 0)
            return refuse_stream(ledger->number, err);
    } else if (!listed && ledger->number > 0) {
        g_autoptr(GArray) lowest = batch_list(backlog->store, 0, 1, err);
        if (lowest == NULL)
            return false;
        if (lowest->len > 0 && g_array_index(lowest, int64_t, 0) < ledger->number)
            return refuse_stream(g_array_index(lowest, int64_t, 0), err);
    }
    return true;
}

typedef struct {
    const Backlog *backlog;
    int64_t first;
    Batch *batches[FETCHED_AT_ONCE];
} Handful;

static bool fetch_one(void *context, size_t worker G_GNUC_UNUSED, size_t job, Error *err)
{
    Handful *handful = context;
    int64_t number = handful->first + (int64_t)job;
    return fetch(handful->backlog, number, &handful->batches[job], err) &&
           (handful->batches[job] != NULL || refuse_gap(number, err));
}

typedef struct {
    GPtrArray *batches;
    const char *stream, *hash; /* of the last */
    int64_t items, bytes;
} Run;

/* Takes the batch, if it follows the last. */
static bool extend(Run *run, Batch **next, Error *err)
{
    Batch *batch = *next;
    if (strcmp(batch->previous, run->hash) != 0 ||
        (*run->stream != '\0' && strcmp(batch->stream, run->stream) != 0))
        return refuse_stream(batch->number, err);
    g_ptr_array_add(run->batches, g_steal_pointer(next));
    run->stream = batch->stream;
    run->hash = batch->hash;
    for (guint i = 0; i < batch->steps->len; i++) {
        const Step *step = batch->steps->pdata[i];
        run->items += 4 + step->files->len + (int64_t)step->shape->column_count / 4;
        run->bytes += step_raw_bytes(step);
    }
    return true;
}

/* What lies beyond a fault is left for the next call to find. */
static bool read_run(const Backlog *backlog, const Ledger *ledger, size_t count, GPtrArray *batches,
                     Error *err)
{
    Run run = {.batches = batches, .stream = ledger->stream, .hash = ledger->hash};
    bool sound = true;
    while (sound && batches->len < count && run.items < MOST_ITEMS && run.bytes < MOST_BYTES) {
        Handful handful = {.backlog = backlog, .first = ledger->number + 1 + batches->len};
        size_t wanted = MIN(count - batches->len, FETCHED_AT_ONCE);
        size_t fetched = 0;
        bool all = parallel_run(wanted, wanted, fetch_one, &handful, &fetched, err);
        for (size_t i = 0; i < wanted; i++) {
            sound = sound && i < fetched && extend(&run, &handful.batches[i], err);
            batch_free(handful.batches[i]);
        }
        sound &= all;
    }
    return sound || (batches->len > 0 && err->kind != ERROR_STOPPED);
}

GPtrArray *backlog_read(Backlog *backlog, const Ledger *ledger, size_t *waiting, Error *err)
{
    int64_t published = 0;
    if (!backlog->head_checked && !read_checkpoint(backlog->store, &published, err))
        return NULL;
    g_autoptr(GArray) numbers = batch_list(backlog->store, MAX(ledger->number - 1, 0), PAGE, err);
    if (numbers == NULL)
        return NULL;
    bool listed = numbers->len > 0 && g_array_index(numbers, int64_t, 0) == ledger->number;
    const int64_t *later = (const int64_t *)(void *)numbers->data;
    *waiting = numbers->len - listed;
    size_t count = 0;
    while (count < MIN(*waiting, MOST_BATCHES) &&
           later[listed + count] == ledger->number + 1 + (int64_t)count)
        count++;
    /* A listing that raced with the exporter may have missed a batch and shown the next. */
    g_autoptr(GPtrArray) batches = new_batches();
    bool sound = *waiting > 0 ? read_run(backlog, ledger, MAX(count, 1), batches, err)
                 : published > ledger->number ? refuse_gap(ledger->number + 1, err)
                                              : check_head(backlog, ledger, listed, err);
    backlog->head_checked = sound;
    return sound ? g_steal_pointer(&batches) : NULL;
}

GPtrArray *backlog_find_base(Backlog *backlog, const Ledger *ledger, Error *err)
{
    if (strcmp(backlog->sought, ledger->recovery) != 0)
        backlog->searched = 0;
    g_strlcpy(backlog->sought, ledger->recovery, sizeof backlog->sought);
    g_autoptr(GArray) numbers =
        batch_list(backlog->store, MAX(ledger->number, backlog->searched), 0, err);
    if (numbers == NULL)
        return NULL;
    g_autoptr(GPtrArray) found = new_batches();
    for (guint i = 0; i < numbers->len && found->len == 0; i++) {
        g_autoptr(Batch) batch = NULL;
        if (!fetch(backlog, g_array_index(numbers, int64_t, i), &batch, err) &&
            err->kind != ERROR_DECISION)
            return NULL;
        if (batch != NULL && batch->recovers != NULL &&
            g_strv_contains((const char *const *)batch->recovers, ledger->recovery))
            g_ptr_array_add(found, g_steal_pointer(&batch));
        else if (batch != NULL)
            backlog->searched = batch->number;
    }
    return g_steal_pointer(&found);
}

bool backlog_newest(Store *store, int64_t *newest, Error *err)
{
    g_autoptr(GArray) numbers = batch_list(store, 0, 0, err);
    *newest = numbers == NULL || numbers->len == 0
                  ? 0
                  : g_array_index(numbers, int64_t, numbers->len - 1);
    return numbers != NULL;
}
