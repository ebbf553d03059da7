/* Reads a configuration file as editors save it, into libconfig's tree. */
#pragma once

#include "common/base/error.h"

#include <libconfig.h>

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(config_t, config_destroy)

/* Initialises `tree` even on failure. An error never quotes the file, which may hold secrets. */
bool syntax_read(const char *path, config_t *tree, Error *err);
