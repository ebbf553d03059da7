#pragma once

#include "common/cli/cli.h"

extern const Command init_command;
extern const Command check_command;
extern const Command run_command;
extern const Command plan_command;
extern const Command recover_command;
extern const Command load_command;
