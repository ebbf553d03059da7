#include "importer/load/upload.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/batch/fit.h"
#include "common/batch/stager.h"
#include "importer/targets/redshift_copy.h"

#include <string.h>

#define LOAD_FOLDER "load/"
#define ABANDONED_AFTER (24 * HOURS)

struct Upload {
    Target *target;
    const Table *table;
    char *folder;
    StagingArea *area;
    Step *step;
    Stager *stager;
};

Upload *upload_new(Target *target, const Table *table)
{
    g_autoptr(Shape) shape = shape_new("", table->name, table->columns->len);
    for (guint i = 0; i < table->columns->len; i++) {
        const TableColumn *column = table->columns->pdata[i];
        shape_add_column(shape, column->name, column->type);
    }
    g_autofree char *id = random_hex(8);
    Upload *upload = g_new(Upload, 1);
    upload->target = target;
    upload->table = table;
    upload->folder = g_strconcat(LOAD_FOLDER, id, "/", NULL);
    upload->area = staging_new(target->store, upload->folder);
    upload->step = step_new(ACTION_GATHER, shape, NULL);
    upload->stager = stager_new(upload->area, upload->step);
    return upload;
}

static bool remove_files(const Upload *upload, Error *err)
{
    Store *store = upload->target->store;
    g_autoptr(GPtrArray) entries = store_list(store, LOAD_FOLDER, NULL, 0, err);
    if (entries == NULL)
        return false;
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    for (guint i = 0; i < entries->len; i++) {
        const StoreEntry *entry = entries->pdata[i];
        if (g_str_has_prefix(entry->key, upload->folder) ||
            entry->modified < g_get_real_time() - ABANDONED_AFTER)
            g_ptr_array_add(keys, entry->key);
    }
    return store_remove(store, (const char *const *)keys->pdata, keys->len, err);
}

void upload_free(Upload *upload)
{
    if (upload == NULL)
        return;
    stager_free(upload->stager);
    staging_free(upload->area);
    Error err;
    if (upload->step->files->len > 0 && !remove_files(upload, &err))
        log_failure(LOG_WARNING, &err);
    step_free(upload->step);
    g_free(upload->folder);
    g_free(upload);
}

static bool is_too_long(const Upload *upload, const Cell *cells)
{
    const char *marker = upload->step->null_marker;
    size_t count = upload->table->columns->len;
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += cells[i].size;
    if (bytes < REDSHIFT_MAX_ROW / 4)
        return false;
    g_autoptr(GString) row = g_string_new(NULL);
    csv_append_row(row, cells, count, cell_of(marker, strlen(marker)));
    return row->len > REDSHIFT_MAX_ROW;
}

bool upload_row(Upload *upload, const Cell *cells, Error *err)
{
    if (is_too_long(upload, cells))
        return error_set(err, ERROR_FAILED, "the row is longer than the 4 MB that Redshift loads");
    return stager_write(upload->stager, cells, err);
}

bool upload_finish(Upload *upload, Error *err)
{
    Step *step = upload->step;
    if (!stager_finish(upload->stager, err) || !staging_add_manifest(upload->area, step, err) ||
        !staging_wait(upload->area, err))
        return false;
    RedshiftCopy copy = {.table = upload->table,
                         .columns = (TableColumn *const *)upload->table->columns->pdata,
                         .count = upload->table->columns->len,
                         .null_marker = step->null_marker,
                         .key = step->manifest,
                         .is_manifest = true,
                         .rows = step_rows(step)};
    return step->manifest != NULL ? redshift_copy(upload->target, &copy, err)
                                  : copy_check_count(0, copy.rows, err);
}
