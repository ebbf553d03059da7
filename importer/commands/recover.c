/* `recover`: asks for new copies, of the affected tables if they are known and otherwise of all. */
#include "importer/commands/commands.h"

#include "common/base/log.h"
#include "common/base/retry.h"
#include "common/batch/request.h"
#include "importer/apply/applier.h"
#include "importer/apply/steps.h"
#include "importer/apply/validate.h"
#include "importer/receive/backlog.h"

#include <stdio.h>

static gboolean confirmed, everything;

typedef struct {
    bool chain_broken;
    GHashTable *affected; /* label -> Shape, or NULL if the table is parked already */
    GPtrArray *copies;    /* a Step, with no files, for each step of a copy that is waiting */
} Survey;

static void survey_clear(Survey *survey)
{
    g_hash_table_unref(survey->affected);
    g_ptr_array_unref(survey->copies);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Survey, survey_clear)

static bool survey_batches(Survey *survey, Books *books, const GPtrArray *batches, Error *err)
{
    g_autoptr(GArray) tasks = schedule_tasks(books, batches, NULL);
    g_auto(Transaction) transaction = transaction_start(books);
    for (guint i = 0; i < tasks->len; i++) {
        const Task *task = &g_array_index(tasks, Task, i);
        const Step *step = task->step;
        g_autofree char *label = shape_label(step->shape);
        if (step->copy != NULL)
            g_ptr_array_add(survey->copies, step_new(step->action, step->shape, step->copy));
        if (step->old_name != NULL) {
            /* A table cannot be asked for by a name that it has since lost. */
            g_autofree char *old = table_label(step->old_schema, step->old_name);
            survey->chain_broken |= g_hash_table_contains(survey->affected, old);
        }
        if (g_hash_table_lookup(survey->affected, label) != NULL ||
            (validate_task(books->target->store, task, err) &&
             steps_apply(&transaction, task, err)))
            continue;
        if (err->kind != ERROR_DECISION && err->kind != ERROR_USAGE)
            return false;
        /* This one is mended in the configuration, where the table may get another name. */
        survey->chain_broken |= err->kind == ERROR_USAGE;
        g_hash_table_insert(survey->affected, g_steal_pointer(&label), shape_ref(step->shape));
    }
    return true;
}

/* Rehearses every waiting batch, to learn which tables they fail for. */
static bool survey_backlog(Survey *survey, const Invocation *call, Error *err)
{
    g_autoptr(Applier) applier = applier_open(call->config, call->store, TARGET_REHEARSE, err);
    int64_t newest = 0;
    if (applier == NULL || !backlog_newest(call->store, &newest, err))
        return false;
    g_autoptr(GList) entries = g_hash_table_get_values(applier->books->entries);
    for (const GList *item = entries; item != NULL; item = item->next) {
        const Entry *entry = item->data;
        if (entry->stale != NULL)
            g_hash_table_insert(survey->affected,
                                table_label(entry->source_schema, entry->source_name), NULL);
    }
    Backlog backlog = {.config = call->config, .store = call->store};
    Ledger ledger = applier->books->ledger;
    do {
        size_t waiting = 0;
        g_autoptr(GPtrArray) batches = backlog_read(&backlog, &ledger, &waiting, err);
        if (batches == NULL)
            return survey->chain_broken = err->kind == ERROR_DECISION;
        if (batches->len == 0)
            return true;
        if (!survey_batches(survey, applier->books, batches, err))
            return false;
        ledger_advance(&ledger, batches->pdata[batches->len - 1]);
    } while (ledger.number < newest && !survey->chain_broken);
    return true;
}

static bool park_affected(const Survey *survey, Books *books, Error *err)
{
    g_autoptr(GList) shapes = g_hash_table_get_values(survey->affected);
    for (const GList *item = shapes; item != NULL; item = item->next) {
        const Shape *shape = item->data;
        if (shape != NULL &&
            !books_park(books, shape->schema, shape->name, "`recover` asked for a new copy", err))
            return false;
    }
    for (guint i = 0; i < survey->copies->len; i++) {
        const Step *step = survey->copies->pdata[i];
        g_autofree char *label = shape_label(step->shape);
        if (g_hash_table_lookup(survey->affected, label) != NULL &&
            !books_spoil_copy(books, step, err))
            return false;
    }
    return true;
}

/* The ledger learns of the request before the exporter can answer it. */
static bool ask(const Invocation *call, const Survey *survey, Request *request, Error *err)
{
    g_autoptr(Applier) applier = applier_open(call->config, call->store, TARGET_WRITE, err);
    if (applier == NULL || !books_begin(applier->books, err))
        return false;
    Books *books = applier->books;
    request->after = books->ledger.number;
    if (request->kind == REQUEST_RECOVER)
        g_strlcpy(books->ledger.recovery, request->id, sizeof books->ledger.recovery);
    else if (!park_affected(survey, books, err))
        return false;
    return books_commit(books, NULL, err) && request_post(call->store, request, err);
}

static bool run(const Invocation *call, Error *err)
{
    g_auto(Survey) survey = {.affected = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                               (GDestroyNotify)shape_unref),
                             .copies = g_ptr_array_new_with_free_func((GDestroyNotify)step_free)};
    if (!everything && !survey_backlog(&survey, call, err))
        return false;
    g_autofree char **tables = (char **)g_hash_table_get_keys_as_array(survey.affected, NULL);
    bool all = survey.chain_broken || *tables == NULL;
    g_autofree char *joined = all ? g_strdup("every table") : g_strjoinv(", ", tables);
    g_autofree char *what = log_printable(joined);
    if (!confirmed) {
        error_set(err, ERROR_USAGE, "this would have %s copied again from the source", what);
        return error_hint(err, "Add --yes to go ahead.");
    }
    g_autoptr(Request) request =
        request_new(all ? REQUEST_RECOVER : REQUEST_RESYNC, all ? NULL : tables);
    for (Retry retry = {0}; !ask(call, &survey, request, err);)
        if (!retry_wait(&retry, err))
            return false;
    printf("Asked the exporter for a new copy of %s. Run both programs; history and deleted rows "
           "are kept.\n",
           what);
    return true;
}

static const GOptionEntry options[] = {
    {"yes", 0, 0, G_OPTION_ARG_NONE, &confirmed, "Go ahead", NULL},
    {"all", 0, 0, G_OPTION_ARG_NONE, &everything,
     "Have every table copied, not only those known to be affected", NULL},
    {0},
};

const Command recover_command = {
    .name = "recover",
    .summary = "Ask for new copies, to get past a gap or a damaged batch",
    .options = options,
    .run = run,
};
