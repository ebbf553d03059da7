/* `verify`: asks the running exporter, or its next run, to send checksums. */
#include "exporter/commands/commands.h"

#include "common/batch/request.h"

#include <stdio.h>

static gboolean repair;

static bool run(const Invocation *call, Error *err)
{
    g_auto(GStrv) labels = NULL;
    if (*call->arguments != NULL &&
        (labels = labels_of_named_tables(call->config, call->arguments, err)) == NULL)
        return false;
    g_autoptr(Request) request = request_new(REQUEST_VERIFY, labels);
    request->repair = repair;
    if (!request_post(call->store, request, err))
        return false;
    printf("The running exporter, or its next run, will send checksums for the importer to "
           "compare.\n%s\"redferry-import status\" will show the result.\n",
           repair ? "Rows that differ will then be sent again. " : "");
    return true;
}

static const GOptionEntry options[] = {
    {"repair", 0, 0, G_OPTION_ARG_NONE, &repair, "Send again the parts of each table that differ",
     NULL},
    {0},
};

const Command verify_command = {
    .name = "verify",
    .arguments = "[TABLE...]",
    .summary = "Compare the target with the source, by checksums",
    .options = options,
    .run = run,
};
