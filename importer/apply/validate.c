#include "importer/apply/validate.h"

#include "common/batch/reader.h"
#include "importer/apply/parallel.h"

#define WORKERS 8

typedef struct {
    const Task *task;
    const StagedFile *file; /* NULL for the manifest */
} Object;

typedef struct {
    Store *store;
    GArray *objects;
} Validation;

static void drop_urls(const cJSON *manifest)
{
    const cJSON *entries = json_get(manifest, "entries");
    for (cJSON *entry = entries == NULL ? NULL : entries->child; entry != NULL; entry = entry->next)
        cJSON_DeleteItemFromObjectCaseSensitive(entry, "url");
}

static bool lists_the_files(Store *store, const Step *step, const GString *text)
{
    Error ignored;
    g_autoptr(cJSON) found = json_parse(text->str, text->len, &ignored);
    g_autofree char *own = step_manifest(step, store);
    g_autoptr(cJSON) expected = json_parse(own, strlen(own), &ignored);
    /* A directory may have another path on this host, and only Redshift reads the URLs. */
    if (store_identity(store) == NULL) {
        drop_urls(found);
        drop_urls(expected);
    }
    return cJSON_Compare(found, expected, true);
}

static bool validate_manifest(Store *store, const Step *step, Error *err)
{
    if (step->manifest == NULL) {
        for (guint i = 0; i < step->files->len; i++) {
            const StagedFile *file = step->files->pdata[i];
            if (!file->unfit && file->rows > 0)
                return reader_damage(err, file->key, "is in no manifest");
        }
        return true;
    }
    g_auto(StoreObject) object = {0};
    if (!store_get(store, step->manifest, BATCH_MAX_BYTES, &object, err))
        return err->kind == ERROR_DECISION && reader_damage(err, step->manifest, "is too large");
    if (object.body == NULL)
        return reader_damage(err, step->manifest, "is missing");
    return lists_the_files(store, step, object.body) ||
           reader_damage(err, step->manifest, "does not list the files that its batch does");
}

static bool validate_object(void *context, size_t worker G_GNUC_UNUSED, size_t job, Error *err)
{
    const Validation *validation = context;
    const Object *object = &g_array_index(validation->objects, Object, job);
    if (object->file != NULL)
        return reader_verify(validation->store, object->file, err);
    for (int attempt = 1; !validate_manifest(validation->store, object->task->step, err); attempt++)
        if (attempt == READER_ATTEMPTS || !error_has_code(err, DAMAGE_CODE))
            return false;
    return true;
}

bool validate_tasks(Store *store, const GArray *tasks, bool files, const Task **failed, Error *err)
{
    g_autoptr(GArray) objects = g_array_new(false, false, sizeof(Object));
    for (guint i = 0; i < tasks->len; i++) {
        Object object = {.task = &g_array_index(tasks, Task, i)};
        const GPtrArray *own = object.task->step->files;
        if (object.task->park != NULL || own->len == 0)
            continue;
        g_array_append_val(objects, object);
        for (guint j = 0; files && j < own->len; j++) {
            object.file = own->pdata[j];
            g_array_append_val(objects, object);
        }
    }
    Validation validation = {.store = store, .objects = objects};
    size_t job = 0;
    if (parallel_run(objects->len, WORKERS, validate_object, &validation, &job, err))
        return true;
    *failed = g_array_index(objects, Object, job).task;
    return false;
}

bool validate_task(Store *store, const Task *task, Error *err)
{
    g_autoptr(GArray) tasks = g_array_new(false, false, sizeof(Task));
    g_array_append_vals(tasks, task, 1);
    const Task *failed = NULL;
    return validate_tasks(store, tasks, true, &failed, err);
}
