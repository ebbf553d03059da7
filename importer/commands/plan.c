/* `plan`: prints the SQL for the next batch. */
#include "importer/commands/commands.h"

#include "importer/apply/applier.h"
#include "importer/receive/aftermath.h"
#include "importer/receive/backlog.h"

#include <stdio.h>

/* A copy shows what it will do only in its last batch, so that is as far as this goes. */
static guint batches_to_show(const GPtrArray *batches)
{
    for (guint i = 0; i < batches->len; i++)
        if (aftermath_is_due(batches->pdata[i]))
            return i + 1;
    return batches->len;
}

static bool run(const Invocation *call, Error *err)
{
    g_autoptr(Applier) applier = applier_open(call->config, call->store, TARGET_PRINT, err);
    Backlog backlog = {.config = call->config, .store = call->store};
    size_t waiting = 0;
    g_autoptr(GPtrArray) batches =
        applier == NULL ? NULL : backlog_read(&backlog, &applier->books->ledger, &waiting, err);
    if (batches == NULL)
        return false;
    if (batches->len == 0) {
        puts("-- No batch is waiting.");
        return true;
    }
    g_ptr_array_set_size(batches, (int)batches_to_show(batches));
    printf("-- Up to batch %" G_GINT64_FORMAT ": %u of %zu waiting. Nothing has been run.\n",
           ((const Batch *)batches->pdata[batches->len - 1])->number, batches->len, waiting);
    guint applied = 0;
    return aftermath_prepare(applier->target, batches, err) &&
           applier_apply(applier, batches, &applied, err) &&
           aftermath_run(applier->target, NULL, batches, err);
}

const Command plan_command = {
    .name = "plan",
    .summary = "Print the SQL that the next batch would run",
    .run = run,
};
