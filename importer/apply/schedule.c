#include "importer/apply/schedule.h"

/* How things will stand when the step in hand is reached. */
typedef struct {
    Books *books;
    GHashTable *parked;  /* Entry -> whether it is, where that differs from the books */
    GHashTable *spoiled; /* side tables' names, beyond those in the books */
} Outlook;

bool step_is_visible(const Step *step)
{
    return step->action == ACTION_REPLACE || (step->action == ACTION_MERGE && step->copy == NULL);
}

static bool is_parked(const Outlook *outlook, const Entry *entry)
{
    void *parked = NULL;
    return g_hash_table_lookup_extended(outlook->parked, entry, NULL, &parked)
               ? parked != NULL
               : entry->stale != NULL;
}

static bool is_spoiled(const Outlook *outlook, const char *side)
{
    const Copy *copy = g_hash_table_lookup(outlook->books->copies, side);
    return (copy != NULL && copy->spoiled) || g_hash_table_contains(outlook->spoiled, side);
}

static const char *find_setback(const GArray *setbacks, const Task *task)
{
    for (guint i = 0; setbacks != NULL && i < setbacks->len; i++) {
        const Setback *setback = &g_array_index(setbacks, Setback, i);
        if (setback->batch == task->batch->number && setback->step == task->place)
            return setback->why;
    }
    return NULL;
}

/* False if the task is to be left out. */
static bool decide(Outlook *outlook, Task *task)
{
    const Step *step = task->step;
    Entry *entry = books_entry(outlook->books, step->shape->schema, step->shape->name);
    if (step->action == ACTION_CHECK)
        return !is_parked(outlook, entry);
    bool renames = step->old_name != NULL;
    if (renames &&
        is_parked(outlook, books_entry(outlook->books, step->old_schema, step->old_name)))
        task->park = "it was renamed while it was parked";
    g_autofree char *side = step->copy == NULL ? NULL : books_side(outlook->books, step);
    if (task->park != NULL) {
        g_hash_table_insert(outlook->parked, entry, entry);
        if (side != NULL)
            g_hash_table_add(outlook->spoiled, g_steal_pointer(&side));
        return true;
    }
    if (side == NULL && !renames)
        return !is_parked(outlook, entry);
    /* A table that is not parked must not miss its copy in silence. */
    if (side != NULL && is_spoiled(outlook, side))
        return step->action == ACTION_REPLACE && !is_parked(outlook, entry);
    if ((step->action == ACTION_REPLACE && step->scope == NULL) || renames)
        g_hash_table_insert(outlook->parked, entry, NULL);
    return true;
}

GArray *schedule_tasks(Books *books, const GPtrArray *batches, const GArray *setbacks)
{
    g_autoptr(GHashTable) parked = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) spoiled = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Outlook outlook = {.books = books, .parked = parked, .spoiled = spoiled};
    GArray *tasks = g_array_new(false, false, sizeof(Task));
    for (guint i = 0; i < batches->len; i++) {
        const Batch *batch = batches->pdata[i];
        for (guint place = 0; place < batch->steps->len; place++) {
            Task task = {.batch = batch, .place = place, .step = batch->steps->pdata[place]};
            task.park = find_setback(setbacks, &task);
            if (decide(&outlook, &task))
                g_array_append_val(tasks, task);
        }
    }
    return tasks;
}
