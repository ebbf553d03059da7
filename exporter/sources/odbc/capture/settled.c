#include "exporter/sources/odbc/capture/settled.h"

#include "exporter/sources/odbc/odbc.h"

typedef struct {
    Source source;
    Source *snapshot;
    Source *present; /* the snapshot does not see the window's changes */
    CaptureLog log;
    Window window;
    GHashTable *subjects; /* Followed, by SourceTable */
} Settled;

typedef struct {
    TablePlan *plan;
    char *instance;
} Followed;

/* The changes are read twice, so that only their keys are held. */
typedef struct {
    Sink sink;
    Sink *out;
    const Shape *shape;
    GHashTable *last; /* for each changed key, the number of its last change */
    size_t number;
    GString *key;
} Overlay;

static const GString *key_of(const Overlay *overlay, const Cell *cells)
{
    g_string_truncate(overlay->key, 0);
    for (size_t i = 0; i < overlay->shape->key_count; i++)
        csv_append_row(overlay->key, &cells[overlay->shape->key[i]], 1, NULL_CELL);
    return overlay->key;
}

static size_t last_change_of(const Overlay *overlay, const Cell *cells)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(overlay->last, key_of(overlay, cells)));
}

static bool note_change(void *context, const Change *change, G_GNUC_UNUSED Error *err)
{
    Overlay *overlay = context;
    overlay->number++;
    const Cell *images[] = {change->old, change->row};
    for (size_t i = 0; i < G_N_ELEMENTS(images); i++) {
        if (images[i] == NULL)
            continue;
        const GString *key = key_of(overlay, images[i]);
        g_hash_table_insert(overlay->last, g_string_new_len(key->str, (gssize)key->len),
                            GSIZE_TO_POINTER(overlay->number));
    }
    return true;
}

static bool pass_last_image(void *context, const Change *change, Error *err)
{
    Overlay *overlay = context;
    overlay->number++;
    return change->row == NULL || last_change_of(overlay, change->row) != overlay->number ||
           overlay->out->row(overlay->out, change->row, err);
}

static bool pass_unchanged(Sink *sink, const Cell *cells, Error *err)
{
    const Overlay *overlay = (Overlay *)sink;
    return last_change_of(overlay, cells) != 0 || overlay->out->row(overlay->out, cells, err);
}

static void key_free(void *key)
{
    g_string_free(key, true);
}

static bool read_settled(Source *source, const Selection *selection, Sink *sink, Error *err)
{
    Settled *settled = (Settled *)source;
    if (settled->present == NULL &&
        (settled->present = odbc_source_open(source->config, err)) == NULL)
        return false;
    const Followed *table = g_hash_table_lookup(settled->subjects, selection->table);
    g_autoptr(GString) key = g_string_new(NULL);
    g_autoptr(GHashTable) last =
        g_hash_table_new_full((GHashFunc)g_string_hash, (GEqualFunc)g_string_equal, key_free, NULL);
    Overlay overlay = {{.row = pass_unchanged}, sink, table->plan->shape, last, 0, key};
    OdbcSource *present = (OdbcSource *)settled->present;
    ChangeSink changes = {.take = note_change, .context = &overlay};
    if (!instance_read(present, table->plan, table->instance, &settled->window, &changes, err))
        return false;
    overlay.number = 0;
    changes.take = pass_last_image;
    return instance_read(present, table->plan, table->instance, &settled->window, &changes, err) &&
           settled->snapshot->ops->read(settled->snapshot, selection, &overlay.sink, err);
}

static void followed_free(void *data)
{
    Followed *table = data;
    plan_unref(table->plan);
    g_free(table->instance);
    g_free(table);
}

static void settled_free(Source *source)
{
    Settled *settled = (Settled *)source;
    source_free(settled->present);
    g_hash_table_unref(settled->subjects);
    g_free(settled);
}

Source *settled_source_new(Source *snapshot, const Window *window)
{
    static const SourceOps ops = {.read = read_settled, .free = settled_free};
    Settled *settled = g_new(Settled, 1);
    *settled = (Settled){.source = *snapshot,
                         .snapshot = snapshot,
                         .log = *window->log,
                         .window = *window,
                         .subjects = g_hash_table_new_full(NULL, NULL, NULL, followed_free)};
    settled->source.ops = &ops;
    settled->window.log = &settled->log;
    settled->window.operations = OPERATION_ALL;
    return &settled->source;
}

void settled_source_add(Source *source, const TablePlan *plan, const char *instance)
{
    Followed *table = g_new(Followed, 1);
    *table = (Followed){plan_ref(plan), g_strdup(instance)};
    g_hash_table_insert(((Settled *)source)->subjects, plan->table, table);
}
