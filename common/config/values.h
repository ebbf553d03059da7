/* Turns one setting into its field. A message completes "<key> ...". */
#pragma once

#include "common/config/options.h"

#include <libconfig.h>

/* What the field points to is added to `memory`. */
bool value_read(const Option *option, const config_setting_t *setting, void *field,
                GPtrArray *memory, Error *err);
void value_set_default(const Option *option, void *field, GPtrArray *memory);
size_t value_size(const Option *option);
/* `"a", "b" or "c"`, with this quote; the caller frees it. */
char *value_choices(const Option *option, char quote);
/* Adds the block to `memory`, and returns it. */
void *value_keep(GPtrArray *memory, void *block);
