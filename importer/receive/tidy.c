#include "importer/receive/tidy.h"

#include "common/base/clock.h"
#include "importer/targets/bulk.h"

#define PAGE 1000
#define SCRATCH_LIFETIME (24 * HOURS)

static bool remove_keys(Store *store, const GPtrArray *keys, Error *err)
{
    return keys->len == 0 || store_remove(store, (const char *const *)keys->pdata, keys->len, err);
}

/* The last batch that every consumer is done with. */
static bool find_released(const Tidier *tidier, const Receipt *own, int64_t *released, Error *err)
{
    const Config *config = tidier->config;
    *released = receipt_released(own, config->store.retain);
    for (guint i = 0; i<config->consumers->len && * released> tidier->tidied; i++) {
        const char *name = ((const ConsumerConfig *)config->consumers->pdata[i])->name;
        g_auto(Receipt) other = {0};
        if (g_strcmp0(name, config->target.name) == 0)
            continue;
        if (!receipt_read(tidier->store, name, &other, err))
            return false;
        bool same_stream = strcmp(other.ledger.stream, own->ledger.stream) == 0;
        int64_t theirs = same_stream ? receipt_released(&other, config->store.retain) : 0;
        *released = MIN(*released, theirs);
    }
    return true;
}

typedef struct {
    GPtrArray *keys;
    int64_t floor;
} Leavings;

/* The files of a damaged batch are swept as orphans. */
static bool collect(const Tidier *tidier, int64_t number, const GPtrArray *known,
                    Leavings *leavings, Error *err)
{
    g_autoptr(Batch) fetched = NULL;
    const Batch *batch = NULL;
    for (guint i = 0; known != NULL && i < known->len; i++)
        if (((const Batch *)known->pdata[i])->number == number)
            batch = known->pdata[i];
    if (batch == NULL &&
        !batch_fetch(tidier->store, tidier->config->pipeline, number, &fetched, err))
        return err->kind == ERROR_DECISION;
    if (batch == NULL && (batch = fetched) == NULL)
        return true;
    leavings->floor = batch->data_floor;
    for (guint i = 0; i < batch->steps->len; i++) {
        const Step *step = batch->steps->pdata[i];
        for (guint j = 0; j < step->files->len; j++)
            g_ptr_array_add(leavings->keys,
                            g_strdup(((const StagedFile *)step->files->pdata[j])->key));
        if (step->manifest != NULL)
            g_ptr_array_add(leavings->keys, g_strdup(step->manifest));
    }
    return true;
}

static bool sweep_orphans(Store *store, int64_t floor, Error *err)
{
    g_autofree char *after = NULL;
    for (bool more = floor > 0; more;) {
        g_autoptr(GPtrArray) entries = store_list(store, DATA_PREFIX, after, PAGE, err);
        g_autoptr(GPtrArray) orphans = g_ptr_array_new();
        if (entries == NULL)
            return false;
        more = entries->len == PAGE;
        for (guint i = 0; i < entries->len; i++) {
            StoreEntry *entry = entries->pdata[i];
            int64_t number = batch_number_in_key(entry->key);
            more &= number < floor;
            if (number >= 0 && number < floor)
                g_ptr_array_add(orphans, entry->key);
            g_free(after);
            after = g_strdup(entry->key);
        }
        if (!remove_keys(store, orphans, err))
            return false;
    }
    return true;
}

/* Files go first, since only their batch says which they are. The newest batch always stays. */
static bool tidy_page(Tidier *tidier, int64_t released, const GPtrArray *known, bool *more,
                      Error *err)
{
    g_autoptr(GArray) numbers = batch_list(tidier->store, 0, PAGE, err);
    if (numbers == NULL)
        return false;
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) objects = g_ptr_array_new_with_free_func(g_free);
    Leavings leavings = {.keys = files};
    int64_t last = tidier->tidied;
    guint i = 0;
    for (; i < numbers->len && g_array_index(numbers, int64_t, i) <= released &&
           files->len < 10 * PAGE;
         i++) {
        last = g_array_index(numbers, int64_t, i);
        if (last > tidier->tidied && !collect(tidier, last, known, &leavings, err))
            return false;
        if (i + 1 < numbers->len)
            g_ptr_array_add(objects, batch_key(last));
    }
    *more = last < released && (i == PAGE || files->len >= 10 * PAGE);
    if (!remove_keys(tidier->store, files, err) ||
        !sweep_orphans(tidier->store, leavings.floor, err) ||
        !remove_keys(tidier->store, objects, err))
        return false;
    tidier->tidied = *more ? last : released;
    return true;
}

bool tidy_batches(Tidier *tidier, const Receipt *own, const GPtrArray *known, Error *err)
{
    int64_t released = 0;
    if (!find_released(tidier, own, &released, err))
        return false;
    for (bool more = released > tidier->tidied; more;)
        if (!tidy_page(tidier, released, known, &more, err))
            return false;
    return true;
}

bool tidy_scratch(Store *store, Error *err)
{
    g_autoptr(GPtrArray) entries = store_list(store, SCRATCH_PREFIX, NULL, 0, err);
    g_autoptr(GPtrArray) old = g_ptr_array_new();
    for (guint i = 0; entries != NULL && i < entries->len; i++) {
        StoreEntry *entry = entries->pdata[i];
        if (entry->modified < g_get_real_time() - SCRATCH_LIFETIME)
            g_ptr_array_add(old, entry->key);
    }
    return entries != NULL && remove_keys(store, old, err);
}
