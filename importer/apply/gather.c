#include "importer/apply/gather.h"

#include "common/base/log.h"
#include "common/db/quote.h"
#include "common/report/report.h"
#include "importer/apply/parallel.h"
#include "importer/apply/rows.h"
#include "importer/apply/steps.h"

/* The ledger's commit, which comes later, makes all of these durable. */
#define COMMIT_LIGHTLY "SET LOCAL synchronous_commit = off"
/* Each worker may hold a whole file. */
#define MEMORY_BUDGET ((int64_t)128 << 20)
#define BYTES_WORTH_A_CONNECTION ((int64_t)1 << 20)

typedef struct {
    const Task *task;
    const Binding *binding;
    const StagedFile *file;
} Part;

typedef struct {
    Target *target;
    GPtrArray *helpers;
    GArray *parts;
} Gathering;

static bool load_part(void *context, size_t worker, size_t job, Error *err)
{
    const Gathering *gathering = context;
    const Part *part = &g_array_index(gathering->parts, Part, job);
    Target *target = worker == 0 ? gathering->target : gathering->helpers->pdata[worker - 1];
    g_autofree char *key = sql_literal(ENGINE_POSTGRES, part->file->key);
    g_autofree char *claim =
        g_strdup_printf("INSERT INTO " COPY_FILES_TABLE " VALUES ('%s', %s) ON CONFLICT DO NOTHING",
                        part->binding->table->name, key);
    RowLoad load = {.step = part->task->step,
                    .batch = part->task->batch->number,
                    .table = part->binding->table,
                    .fields = part->binding->columns,
                    .only = part->file};
    int64_t is_new = 0;
    if (!db_defer(target->db, "BEGIN; " COMMIT_LIGHTLY, err) ||
        !target_exclude_others(target, part->file->key, err) ||
        !target_execute(target, claim, &is_new, err) ||
        (is_new && !rows_load(target, &load, err)) ||
        !target_execute(target, "COMMIT", NULL, err)) {
        /* Its locks must not hold up the others, for whom this waits. */
        target_abandon(target);
        return false;
    }
    g_autofree char *label = shape_label(part->task->step->shape);
    report_count(COUNT_SET_ASIDE, load.set_aside);
    if (load.set_aside > 0)
        log_warning("set aside %" G_GINT64_FORMAT " values of %s, in " OWN_SCHEMA
                    "." UNFIT_TABLE_NAME,
                    load.set_aside, label);
    report_copy_rows(label, is_new * part->file->rows);
    return true;
}

typedef struct {
    const Target *model;
    Target **hired;
} Hiring;

static bool hire_one(void *context, size_t worker G_GNUC_UNUSED, size_t job, Error *err)
{
    const Hiring *hiring = context;
    hiring->hired[job] =
        target_connect(hiring->model->config, hiring->model->store, TARGET_WRITE, err);
    return hiring->hired[job] != NULL;
}

static size_t hire_workers(const Gathering *gathering)
{
    const Target *target = gathering->target;
    int64_t total = 0;
    int64_t largest = 1;
    for (guint i = 0; i < gathering->parts->len; i++) {
        const StagedFile *file = g_array_index(gathering->parts, Part, i).file;
        total += MAX(file->raw_bytes, file->bytes);
        largest = MAX(largest, MIN(file->bytes, READER_MAX_HELD));
    }
    int64_t wanted = MIN(target->config->target.database.workers, gathering->parts->len);
    int64_t useful = MIN(MEMORY_BUDGET / largest, 1 + total / BYTES_WORTH_A_CONNECTION);
    wanted = MIN(wanted, useful);
    GPtrArray *helpers = gathering->helpers;
    size_t lacking = (size_t)MAX(wanted - 1 - helpers->len, 0);
    g_autofree Target **hired = g_new0(Target *, lacking);
    Error err = {0};
    size_t failed = 0;
    if (!parallel_run(lacking, lacking, hire_one, &(Hiring){target, hired}, &failed, &err))
        log_warning("loading on fewer connections: %s", err.message);
    for (size_t i = 0; i < lacking; i++)
        if (hired[i] != NULL)
            g_ptr_array_add(helpers, hired[i]);
    return (size_t)MIN(wanted, helpers->len + 1);
}

/* Under the ledger, so that an importer that has fallen behind revives no finished copy. */
static bool open_side(Books *books, const Task *task, Plan *plan, Binding *binding, Error *err)
{
    Target *target = books->target;
    g_auto(Transaction) transaction = transaction_start(books);
    return books_begin(books, err) && target_run(target, err, COMMIT_LIGHTLY) &&
           steps_open_side(&transaction, task, plan, binding, err) &&
           target_execute(target, "COMMIT", NULL, err);
}

bool gather_tasks(Books *books, GPtrArray *helpers, const GArray *tasks, const Task **failed,
                  Error *err)
{
    g_autoptr(Plan) plan = plan_new(ENGINE_POSTGRES, false);
    g_autoptr(GHashTable) bindings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GArray) parts = g_array_new(false, false, sizeof(Part));
    for (guint i = 0; i < tasks->len; i++) {
        const Task *task = &g_array_index(tasks, Task, i);
        if (task->park != NULL || task->step->action != ACTION_GATHER)
            continue;
        g_autofree char *side = books_side(books, task->step);
        Binding *binding = g_hash_table_lookup(bindings, side);
        *failed = task;
        if (binding == NULL) {
            binding = g_new0(Binding, 1);
            g_hash_table_insert(bindings, g_steal_pointer(&side), binding);
            if (!open_side(books, task, plan, binding, err))
                return false;
        } else if (!shape_equal(binding->shape, task->step->shape)) {
            return reader_damage(err, "the copy", "changes its columns midway");
        }
        for (guint j = 0; j < task->step->files->len; j++) {
            Part part = {.task = task, .binding = binding, .file = task->step->files->pdata[j]};
            g_array_append_val(parts, part);
        }
    }
    Gathering gathering = {.target = books->target, .helpers = helpers, .parts = parts};
    size_t job = 0;
    bool loaded =
        parallel_run(parts->len, hire_workers(&gathering), load_part, &gathering, &job, err);
    *failed = loaded ? NULL : g_array_index(parts, Part, job).task;
    if (!loaded || g_hash_table_size(bindings) == 0)
        g_ptr_array_set_size(helpers, 0);
    return loaded;
}
