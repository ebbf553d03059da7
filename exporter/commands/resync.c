/* `resync`: asks the running exporter, or its next run, for new copies. */
#include "exporter/commands/commands.h"

#include "common/batch/request.h"

#include <stdio.h>

static bool is_named(const Source *source, const TablePlan *plan, const char *name)
{
    const char *schema = source->default_schema;
    return strcmp(name, plan->label) == 0 || strcmp(name, plan->source_label) == 0 ||
           table_pattern_matches(name, schema, plan->table->schema, plan->table->name) ||
           table_pattern_matches(name, schema, plan->shape->schema, plan->shape->name);
}

char **labels_of_named_tables(const Config *config, char *const *names, Error *err)
{
    g_autoptr(Source) source = source_open(config, err);
    g_autoptr(GPtrArray) tables = source == NULL ? NULL : source->ops->describe(source, err);
    if (tables == NULL)
        return NULL;
    g_autoptr(GPtrArray) plans = export_plan(source, tables);
    g_autoptr(GStrvBuilder) labels = g_strv_builder_new();
    for (; *names != NULL; names++) {
        bool found = false;
        for (guint i = 0; i < plans->len; i++)
            if (is_named(source, plans->pdata[i], *names)) {
                g_strv_builder_add(labels, ((const TablePlan *)plans->pdata[i])->label);
                found = true;
            }
        if (!found) {
            error_set(err, ERROR_USAGE, "%s is not one of this pipeline's tables", *names);
            error_hint(err, "\"redferry-export status\" lists them.");
            return NULL;
        }
    }
    return g_strv_builder_end(labels);
}

static bool run(const Invocation *call, Error *err)
{
    if (*call->arguments == NULL) {
        error_set(err, ERROR_USAGE, "resync needs the tables to copy");
        return error_hint(err, "Name them, or give '*.*' for all.");
    }
    g_auto(GStrv) labels = labels_of_named_tables(call->config, call->arguments, err);
    if (labels == NULL)
        return false;
    g_autoptr(Request) request = request_new(REQUEST_RESYNC, labels);
    if (!request_post(call->store, request, err))
        return false;
    unsigned count = g_strv_length(labels);
    printf("The running exporter, or its next run, will copy %u table%s again.\n", count,
           count == 1 ? "" : "s");
    return true;
}

const Command resync_command = {
    .name = "resync",
    .arguments = "TABLE...",
    .summary = "Copy these tables again, while the others keep flowing",
    .run = run,
};
