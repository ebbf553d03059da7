#include "importer/apply/fuse.h"

#include "common/base/log.h"
#include "common/batch/stager.h"
#include "importer/apply/prefetch.h"
#include "importer/targets/bulk.h"

#include <inttypes.h>

#define FEWEST_STEPS 4
/* A run's keys, or with no key its rows, are held in memory. */
#define MOST_ROWS 400000
#define MOST_BYTES (INT64_C(32) << 20)

struct Fusion {
    Store *store;
    StagingArea *area;
    GArray *tasks;
    GPtrArray *steps;
};

/* One table's steps so far, by their places among the tasks. */
typedef struct {
    GArray *places;
    int64_t rows, bytes;
} Run;

/* Takes a run's rows, the newest step's first. */
typedef struct {
    const Step *from;
    Step *to;
    Stager *stager;
    Cell marker;
    GHashTable *seen; /* keys; or whole rows, each with its count */
    GString *text;
    Cell *cells;
} Sieve;

static void run_free(void *run)
{
    g_array_unref(((Run *)run)->places);
    g_free(run);
}

static const Step *step_at(const GArray *tasks, const Run *run, guint index)
{
    return g_array_index(tasks, Task, g_array_index(run->places, guint, index)).step;
}

/* Only where a key's last row says all, whatever came before. */
static bool can_fuse(const Task *task)
{
    const Step *step = task->step;
    bool simple = task->park == NULL && step->action == ACTION_MERGE && step->copy == NULL &&
                  step->old_name == NULL && step->column_changes->len == 0 && !step->partial &&
                  step->shape->keep == KEEP_CURRENT && step->shape->cursor == NULL &&
                  step->files->len > 0;
    for (guint i = 0; simple && i < step->files->len; i++) {
        const StagedFile *file = step->files->pdata[i];
        simple = !file->unfit && file->etag == NULL;
    }
    return simple;
}

static bool keep_if_last(Sieve *sieve, const Cell *row, Error *err)
{
    const Shape *shape = sieve->to->shape;
    for (size_t i = 0; i < shape->key_count; i++)
        sieve->cells[i] = row[shape->key[i]];
    csv_append_row(g_string_truncate(sieve->text, 0), sieve->cells, shape->key_count,
                   sieve->marker);
    if (!g_hash_table_add(sieve->seen, g_strdup(sieve->text->str)))
        return true;
    static const char upsert = ROW_UPSERT;
    memcpy(sieve->cells, row, shape->column_count * sizeof *row);
    sieve->cells[shape->column_count] =
        sieve->from->layout == LAYOUT_KEYED ? row[shape->column_count] : cell_of(&upsert, 1);
    return stager_write(sieve->stager, sieve->cells, err);
}

static void add_count(Sieve *sieve, const Cell *row)
{
    size_t columns = sieve->to->shape->column_count;
    int64_t count = sieve->from->layout == LAYOUT_COUNTED ? cell_to_int(row[columns]) : 1;
    csv_append_row(g_string_truncate(sieve->text, 0), row, columns, sieve->marker);
    int64_t *sum = g_hash_table_lookup(sieve->seen, sieve->text->str);
    if (sum == NULL)
        g_hash_table_insert(sieve->seen, g_strdup(sieve->text->str), sum = g_new0(int64_t, 1));
    *sum = (int64_t)((uint64_t)*sum + (uint64_t)count);
}

static bool take_row(void *context, Cell *row, Error *err)
{
    Sieve *sieve = context;
    if (sieve->to->layout == LAYOUT_PLAIN)
        return stager_write(sieve->stager, row, err);
    if (sieve->to->layout == LAYOUT_KEYED)
        return keep_if_last(sieve, row, err);
    add_count(sieve, row);
    return true;
}

static bool write_counts(Sieve *sieve, Error *err)
{
    GHashTableIter rows;
    g_hash_table_iter_init(&rows, sieve->seen);
    for (void *row, *sum; g_hash_table_iter_next(&rows, &row, &sum);) {
        if (*(int64_t *)sum == 0)
            continue;
        g_string_truncate(g_string_assign(sieve->text, row), strlen(row) - 1);
        g_string_append_printf(sieve->text, ",%" PRId64 "\n", *(int64_t *)sum);
        if (!stager_write_csv(sieve->stager, sieve->text->str, sieve->text->len, err))
            return false;
    }
    return true;
}

static bool sift(Fusion *fusion, const GArray *tasks, const Run *run, Sieve *sieve, Error *err)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new();
    for (guint i = run->places->len; i-- > 0;)
        g_ptr_array_extend(files, step_at(tasks, run, i)->files, NULL, NULL);
    Prefetch *prefetch = prefetch_new(fusion->store, files);
    bool read = true;
    for (guint i = run->places->len; read && i-- > 0;) {
        const Step *step = sieve->from = step_at(tasks, run, i);
        for (guint j = 0; read && j < step->files->len; j++) {
            g_autoptr(GString) body = NULL;
            read = prefetch_take(prefetch, step->files->pdata[j], &body, err) &&
                   reader_rows(fusion->store, step->files->pdata[j], body, step->null_marker,
                               step_field_count(step), take_row, sieve, err);
        }
    }
    prefetch_free(prefetch);
    return read && (sieve->to->layout != LAYOUT_COUNTED || write_counts(sieve, err)) &&
           stager_finish(sieve->stager, err);
}

static Step *step_for(const GArray *tasks, const Run *run)
{
    const Step *last = step_at(tasks, run, run->places->len - 1);
    bool keyless = last->shape->key_count == 0, only_adds = true;
    for (guint i = 0; i < run->places->len; i++)
        only_adds &= step_at(tasks, run, i)->layout == LAYOUT_PLAIN &&
                     (keyless || step_at(tasks, run, i)->fresh);
    Step *step = step_new(ACTION_MERGE, last->shape, NULL);
    step->layout = only_adds ? LAYOUT_PLAIN : keyless ? LAYOUT_COUNTED : LAYOUT_KEYED;
    step->fresh = only_adds && !keyless;
    step->at = last->at;
    return step;
}

/* The new step takes the place of the run's last, and the others are left with none. */
static bool close_run(Fusion *fusion, const GArray *tasks, Run *run, Error *err)
{
    if (run->places->len >= FEWEST_STEPS) {
        Step *step = step_for(tasks, run);
        g_ptr_array_add(fusion->steps, step);
        const char *marker = staging_null_marker(fusion->area);
        g_autoptr(Stager) stager = stager_new(fusion->area, step);
        g_autoptr(GHashTable) seen = g_hash_table_new_full(
            g_str_hash, g_str_equal, g_free, step->layout == LAYOUT_COUNTED ? g_free : NULL);
        g_autoptr(GString) text = g_string_new(NULL);
        g_autofree Cell *cells = g_new(Cell, step->shape->column_count + 1);
        Sieve sieve = {.to = step,
                       .stager = stager,
                       .marker = cell_of(marker, strlen(marker)),
                       .seen = seen,
                       .text = text,
                       .cells = cells};
        if (!sift(fusion, tasks, run, &sieve, err) ||
            !staging_add_manifest(fusion->area, step, err))
            return false;
        for (guint i = 0; i < run->places->len; i++)
            g_array_index(fusion->tasks, Task, g_array_index(run->places, guint, i)).step =
                i + 1 == run->places->len ? step : NULL;
    }
    *run = (Run){.places = g_array_set_size(run->places, 0)};
    return true;
}

static Run *run_of(GHashTable *runs, const char *schema, const char *name)
{
    g_autofree char *table = books_source(schema, name);
    Run *run = g_hash_table_lookup(runs, table);
    if (run == NULL) {
        run = g_new0(Run, 1);
        run->places = g_array_new(false, false, sizeof(guint));
        g_hash_table_insert(runs, g_steal_pointer(&table), run);
    }
    return run;
}

static bool add_task(Fusion *fusion, const GArray *tasks, guint place, GHashTable *runs, Error *err)
{
    const Task *task = &g_array_index(tasks, Task, place);
    const Step *step = task->step;
    if (step->old_name != NULL &&
        !close_run(fusion, tasks, run_of(runs, step->old_schema, step->old_name), err))
        return false;
    Run *run = run_of(runs, step->shape->schema, step->shape->name);
    int64_t rows = step_rows(step), bytes = step_raw_bytes(step);
    bool fusable = can_fuse(task);
    bool continues = fusable && run->places->len > 0 && rows <= MOST_ROWS - run->rows &&
                     bytes <= MOST_BYTES - run->bytes &&
                     shape_equal(step_at(tasks, run, 0)->shape, step->shape);
    if (!continues && !close_run(fusion, tasks, run, err))
        return false;
    if (fusable) {
        g_array_append_val(run->places, place);
        run->rows += rows;
        run->bytes += bytes;
    }
    return true;
}

Fusion *fusion_new(Store *store, const GArray *tasks, Error *err)
{
    g_autoptr(Fusion) fusion = g_new(Fusion, 1);
    *fusion = (Fusion){store, staging_new(store, SCRATCH_PREFIX), g_array_copy((GArray *)tasks),
                       g_ptr_array_new_with_free_func((GDestroyNotify)step_free)};
    g_autoptr(GHashTable) runs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, run_free);
    for (guint place = 0; place < tasks->len; place++)
        if (!add_task(fusion, tasks, place, runs, err))
            return NULL;
    g_autoptr(GList) open = g_hash_table_get_values(runs);
    for (const GList *run = open; run != NULL; run = run->next)
        if (!close_run(fusion, tasks, run->data, err))
            return NULL;
    guint kept = 0;
    for (guint i = 0; i < fusion->tasks->len; i++)
        if (g_array_index(fusion->tasks, Task, i).step != NULL)
            g_array_index(fusion->tasks, Task, kept++) = g_array_index(fusion->tasks, Task, i);
    g_array_set_size(fusion->tasks, kept);
    return staging_wait(fusion->area, err) ? g_steal_pointer(&fusion) : NULL;
}

void fusion_free(Fusion *fusion)
{
    if (fusion == NULL)
        return;
    staging_free(fusion->area);
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    for (guint i = 0; i < fusion->steps->len; i++) {
        const Step *step = fusion->steps->pdata[i];
        for (guint j = 0; j < step->files->len; j++)
            g_ptr_array_add(keys, ((StagedFile *)step->files->pdata[j])->key);
        if (step->manifest != NULL)
            g_ptr_array_add(keys, step->manifest);
    }
    Error err;
    if (keys->len > 0 &&
        !store_remove(fusion->store, (const char *const *)keys->pdata, keys->len, &err))
        log_failure(LOG_WARNING, &err);
    g_ptr_array_unref(fusion->steps);
    g_array_unref(fusion->tasks);
    g_free(fusion);
}

const GArray *fusion_tasks(const Fusion *fusion)
{
    return fusion->tasks;
}
