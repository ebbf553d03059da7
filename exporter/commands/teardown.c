/* `teardown`: removes what the exporter made on the source. */
#include "exporter/commands/commands.h"

#include "exporter/follow/publication.h"
#include "exporter/follow/slot.h"
#include "exporter/sources/postgres/postgres.h"

#include <stdio.h>

static gboolean yes;

static bool drop_all(Db *db, const Config *config, Error *err)
{
    g_auto(Slot) slot = {0};
    if (!slot_read(db, config, &slot, err))
        return false;
    /* Between its peeks, an exporter does not keep the slot busy. */
    bool leads = false;
    if (!slot_try_lead(db, slot.name, &leads, err))
        return false;
    if (!leads) {
        error_set(err, ERROR_FAILED, "cannot tear down while an exporter is following slot %s",
                  slot.name);
        return error_hint(err, "Stop it first.");
    }
    bool drops_slot = slot.exists && !slot.given && slot.other_database == NULL;
    if (drops_slot && !slot_drop(db, &slot, err))
        return false;
    if (drops_slot)
        printf("Dropped slot %s.\n", slot.name);
    else if (slot.exists)
        printf("Left slot %s, which this pipeline did not make. It keeps the log until it is "
               "dropped.\n",
               slot.name);

    g_autoptr(Publications) publications = publications_read(db, config, err);
    g_autoptr(GPtrArray) dropped = g_ptr_array_new();
    bool done = publications != NULL && publications_drop(db, publications, dropped, err);
    for (guint i = 0; i < dropped->len; i++)
        printf("Dropped publication %s.\n", (const char *)dropped->pdata[i]);
    return done;
}

static bool run(const Invocation *call, Error *err)
{
    if (!yes) {
        error_set(err, ERROR_USAGE,
                  "teardown drops the slot, and with it every change that is not yet published");
        return error_hint(err, "To go ahead, add --yes.");
    }
    g_autoptr(Source) source = source_open(call->config, err);
    if (source == NULL ||
        (source->kind == SOURCE_POSTGRES && !drop_all(postgres_db(source), call->config, err)))
        return false;
    puts("The store and the target are as they were.");
    return true;
}

static const GOptionEntry options[] = {
    {"yes", 0, 0, G_OPTION_ARG_NONE, &yes, "Go ahead", NULL},
    {0},
};

const Command teardown_command = {
    .name = "teardown",
    .summary = "Drop the slot and the publication that the exporter made",
    .options = options,
    .run = run,
};
