#pragma once

#include "common/cli/cli.h"
#include "exporter/export.h"

extern const Command init_command, check_command, run_command, resync_command, verify_command,
    teardown_command;

/*
 * The labels of the exported tables that these names or patterns select, to free with g_strfreev.
 * Fails if one selects nothing.
 */
char **labels_of_named_tables(const Config *config, char *const *names, Error *err);
