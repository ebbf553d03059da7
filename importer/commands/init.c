/* `init`: writes the importer's configuration. */
#include "common/cli/cli.h"

static bool run(const Invocation *call, Error *err)
{
    return cli_init(call, NULL, err);
}

const Command init_command = {
    .name = "init",
    .arguments = INIT_ARGUMENTS,
    .summary = "Write a commented configuration, or add the target to the exporter's",
    .options = init_options,
    .needs_no_config = true,
    .run = run,
};
