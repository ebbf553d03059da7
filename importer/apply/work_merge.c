/* Brings a `merge` step's rows into a table, by the cheapest way that gives the right result. */
#include "importer/apply/work.h"

#include "importer/plan/create.h"

/* Fewer rows, or narrower ones, are as quickly staged whole and updated in place. */
#define ROWS_WORTH_SWAPPING 10000
#define ROW_BYTES_WORTH_SWAPPING 160
/* From about this size, PostgreSQL tries to compress a row. */
#define ROW_BYTES_COMPRESSED 2000
/* The files are read twice, and held in between. */
#define MOST_BYTES_SWAPPED ((int64_t)64 << 20)

static void plan_empty_stage(Work *work, Table *stage)
{
    if (g_hash_table_add(work->transaction->stages, g_strdup(stage->sql)))
        plan_create(work->plan, stage, work->step->shape, CREATE_TEMPORARY);
    else /* Redshift's TRUNCATE would commit. */
        plan_add(work->plan,
                 work->target->engine == ENGINE_REDSHIFT ? "DELETE FROM %s" : "TRUNCATE %s",
                 stage->sql);
}

static RowLoad load_of_stage(const Table *stage)
{
    return (RowLoad){.table = stage, .fields = (TableColumn *const *)stage->columns->pdata};
}

static int64_t row_bytes(const Step *step)
{
    return step_raw_bytes(step) / MAX(step_rows(step), 1);
}

static bool merge_through_stage(Work *work, const Binding *binding, bool again, Error *err)
{
    g_autoptr(Table) stage = merge_stage(work->plan, binding, work->step);
    RowLoad load = load_of_stage(stage);
    plan_empty_stage(work, stage);
    if (work->step->partial || row_bytes(work->step) >= ROW_BYTES_COMPRESSED)
        plan_plain_storage(work->plan, stage);
    if (!work_load(work, &load, err))
        return false;
    work->partial_rows = load.facts.partial_rows;
    plan_merge(work->plan, binding, work->step, stage, load.facts, again);
    return work_run_plan(work, err);
}

/* Stages only the keys, deletes their rows, and copies the new ones straight in. */
static bool swap_rows(Work *work, const Binding *binding, Error *err)
{
    g_autoptr(Table) stage = merge_key_stage(work->plan, binding);
    g_autoptr(GHashTable) bodies = rows_new_bodies();
    RowLoad keys = load_of_stage(stage);
    RowLoad rows = {.table = binding->table, .fields = binding->columns, .part = PART_UPSERTS};
    keys.part = PART_KEYS;
    keys.bodies = rows.bodies = bodies;
    plan_empty_stage(work, stage);
    if (!work_load(work, &keys, err))
        return false;
    plan_delete_keys(work->plan, binding, stage);
    return work_load(work, &rows, err);
}

static bool repays_swapping(const Step *step)
{
    int64_t bytes = 0;
    for (guint i = 0; i < step->files->len; i++) {
        const StagedFile *file = step->files->pdata[i];
        if (file->unfit)
            return false;
        bytes += file->bytes;
    }
    return step_rows(step) >= ROWS_WORTH_SWAPPING && row_bytes(step) >= ROW_BYTES_WORTH_SWAPPING &&
           bytes <= MOST_BYTES_SWAPPED;
}

bool work_merge(Work *work, const Binding *binding, bool fresh, bool again, Error *err)
{
    const Step *step = work->step;
    if (step->files->len == 0)
        return work_run_plan(work, err);
    if (step->layout == LAYOUT_PLAIN && !binding->has_computed && binding->keep == KEEP_CURRENT &&
        (fresh || step->shape->key_count == 0))
        return work_load(work, &(RowLoad){.table = binding->table, .fields = binding->columns},
                         err);
    return merge_may_swap(work->plan, binding, step) && repays_swapping(step)
               ? swap_rows(work, binding, err)
               : merge_through_stage(work, binding, again, err);
}
