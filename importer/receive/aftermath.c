#include "importer/receive/aftermath.h"

#include "importer/apply/schedule.h"

static bool notifies(const Config *config)
{
    return config->notify.queue != NULL && (config->notify.from & SIDE_IMPORT) != 0;
}

bool aftermath_is_wanted(const Config *config)
{
    return notifies(config) || config->target.database.after_sql != NULL;
}

bool aftermath_is_due(const Batch *batch)
{
    for (guint i = 0; i < batch->steps->len; i++)
        if (step_is_visible(batch->steps->pdata[i]))
            return true;
    return false;
}

static bool run_hook(Target *target, const char *key, char *const *statements,
                     const GPtrArray *batches, Error *err)
{
    bool due = false;
    for (guint i = 0; i < batches->len; i++)
        due |= aftermath_is_due(batches->pdata[i]);
    if (!due || statements == NULL)
        return true;
    /* They may do anything to any table. */
    target_forget_tables(target);
    if (target->mode == TARGET_WRITE)
        return db_run_hook(target->db, key, statements, err);
    for (char *const *sql = statements; *sql != NULL; sql++)
        target_execute(target, *sql, NULL, err);
    return true;
}

bool aftermath_prepare(Target *target, const GPtrArray *batches, Error *err)
{
    return run_hook(target, "before_sql", target->config->target.database.before_sql, batches, err);
}

static bool post(const Target *target, Notifier *notifier, const Batch *batch, Error *err)
{
    g_autoptr(GPtrArray) manifests = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < batch->steps->len; i++) {
        const Step *step = batch->steps->pdata[i];
        g_autofree char *label = shape_label(step->shape);
        if (step->manifest != NULL)
            g_ptr_array_add(manifests, store_url(target->store, step->manifest));
        if (step_is_visible(step) && !g_hash_table_contains(named, label)) {
            g_hash_table_add(named, label);
            g_ptr_array_add(tables, g_steal_pointer(&label));
        }
    }
    g_ptr_array_add(manifests, NULL);
    g_ptr_array_add(tables, NULL);
    return notifier_post(notifier, batch->number, (char *const *)manifests->pdata,
                         (char *const *)tables->pdata, err);
}

bool aftermath_run(Target *target, Notifier *notifier, const GPtrArray *batches, Error *err)
{
    if (!run_hook(target, "after_sql", target->config->target.database.after_sql, batches, err))
        return false;
    for (guint i = 0; notifier != NULL && notifies(target->config) && i < batches->len; i++)
        if (aftermath_is_due(batches->pdata[i]) && !post(target, notifier, batches->pdata[i], err))
            return false;
    return true;
}
