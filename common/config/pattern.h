/* Table names and patterns as SQL spells them; table_pattern_matches has the rules. */
#pragma once

#include "common/config/config.h"

/*
 * Splits a name, folding what is unquoted to lower case. The caller frees both results. The schema
 * is NULL if there is none, and both are if the text has a wildcard.
 */
bool table_pattern_parse(const char *text, char **schema, char **name, Error *err);
