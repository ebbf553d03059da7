#include "common/report/survey.h"

#include "common/base/clock.h"
#include "common/batch/batch.h"

#include <string.h>

#define MISSED_HEARTBEATS 3
#define NAMED_IMPORTER STATUS_PREFIX "import-"

static void program_free(void *item)
{
    Program *program = item;
    status_free(program->status);
    g_free(program->name);
    g_free(program->title);
    g_free(program);
}

void survey_free(Survey *survey)
{
    if (survey == NULL)
        return;
    g_ptr_array_unref(survey->programs);
    g_free(survey);
}

static bool has_ended(const Status *status)
{
    return status->state == RUN_STOPPED || status->state == RUN_FAILED;
}

/* How long the program has been gone: nothing while its next heartbeat is not yet due. */
static int64_t absence(const Status *status, int64_t now)
{
    int64_t grace = has_ended(status) ? 0 : status->heartbeat + status->heartbeat / 4;
    return MAX(now - status->written - grace, 0);
}

static bool add_program(Survey *survey, Store *store, Side side, const char *name, Error *err)
{
    Program *program = g_new0(Program, 1);
    g_ptr_array_add(survey->programs, program);
    program->name = g_strdup(name);
    program->title = g_strjoin(" ", side == SIDE_EXPORT ? "exporter" : "importer", name, NULL);
    program->state = "never run";
    program->lag = STATUS_UNKNOWN;
    g_autofree char *key = status_key(side, name);
    if (!status_fetch(store, key, &program->status, err))
        return false;
    const Status *status = program->status;
    if (status == NULL)
        return true;
    bool silent = survey->now - status->written > MISSED_HEARTBEATS * status->heartbeat;
    program->alive = !has_ended(status) && !silent;
    program->state =
        program->alive || has_ended(status) ? run_state_names[status->state] : "silent";
    return true;
}

static bool add_reported_importers(Survey *survey, Store *store, Error *err)
{
    g_autoptr(GPtrArray) entries = store_list(store, STATUS_PREFIX "import", NULL, 0, err);
    if (entries == NULL)
        return false;
    bool has_unnamed = false;
    for (guint i = 0; i < entries->len; i++) {
        const char *key = ((StoreEntry *)entries->pdata[i])->key;
        if (!g_str_has_prefix(key, NAMED_IMPORTER) || !g_str_has_suffix(key, ".json")) {
            has_unnamed = true;
            continue;
        }
        const char *start = key + strlen(NAMED_IMPORTER);
        g_autofree char *name = g_utf8_make_valid(start, strrchr(start, '.') - start);
        if (!add_program(survey, store, SIDE_IMPORT, name, err))
            return false;
    }
    return (!has_unnamed && entries->len > 0) || add_program(survey, store, SIDE_IMPORT, NULL, err);
}

static bool add_importers(Survey *survey, const Config *config, Side side, Store *store, Error *err)
{
    if (config->consumers->len == 0)
        return side == SIDE_IMPORT ? add_program(survey, store, side, config->target.name, err)
                                   : add_reported_importers(survey, store, err);
    for (guint i = 0; i < config->consumers->len; i++) {
        const ConsumerConfig *consumer = config->consumers->pdata[i];
        if (!add_program(survey, store, SIDE_IMPORT, consumer->name, err))
            return false;
    }
    return true;
}

static int64_t exporter_lag(const Status *status, int64_t now)
{
    if (status == NULL)
        return STATUS_UNKNOWN;
    int64_t since = status->caught_up != 0 ? status->caught_up : status->started;
    return MAX(status->written - since, 0) + absence(status, now);
}

/* When the changes in a waiting batch were made; for one that is damaged, when it was stored. */
static int64_t waiting_since(Store *store, const char *pipeline, const StoreEntry *entry)
{
    Error ignored;
    g_autoptr(Batch) batch = NULL;
    if (batch_fetch(store, pipeline, batch_number_in_key(entry->key), &batch, &ignored) &&
        batch != NULL && batch->source_time > 0)
        return MIN(batch->source_time, entry->modified);
    return entry->modified;
}

/* A target is as far behind as the exporter, its own oldest waiting batch or its absence says. */
static bool measure_importer(Survey *survey, Program *importer, const Config *config, Store *store,
                             Error *err)
{
    const Program *exporter = survey->programs->pdata[0];
    const Status *status = importer->status;
    if (status != NULL && exporter->status != NULL)
        status_learn(importer->status, exporter->status);
    g_autofree char *applied = batch_key(status != NULL ? status->batch : 0);
    g_autoptr(GPtrArray) waiting = store_list(store, BATCH_PREFIX, applied, 0, err);
    if (waiting == NULL)
        return false;
    importer->backlog = waiting->len;
    importer->lag = exporter->lag;
    if (status != NULL && exporter->status != NULL)
        importer->lag = MAX(importer->lag, absence(status, survey->now));
    if (waiting->len > 0) {
        int64_t since = waiting_since(store, config->pipeline, waiting->pdata[0]);
        importer->lag = MAX(importer->lag, MAX(survey->now - since, 0));
    }
    return true;
}

Survey *survey_take(const Config *config, Side side, Store *store, Error *err)
{
    g_autoptr(Survey) survey = g_new0(Survey, 1);
    survey->now = g_get_real_time();
    survey->programs = g_ptr_array_new_with_free_func(program_free);
    if (!add_program(survey, store, SIDE_EXPORT, NULL, err) ||
        !add_importers(survey, config, side, store, err))
        return NULL;
    Program *exporter = survey->programs->pdata[0];
    exporter->lag = exporter_lag(exporter->status, survey->now);
    for (guint i = 1; i < survey->programs->len; i++)
        if (!measure_importer(survey, survey->programs->pdata[i], config, store, err))
            return NULL;
    return g_steal_pointer(&survey);
}
