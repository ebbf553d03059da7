/*
 * Walks JSON text without building anything, so that a number or a nested value keeps its exact
 * spelling. The text ends with a terminator. Each function moves past what it has read, and on
 * failure stays at the fault.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Moves past white space, and then past the symbol if it is next. */
bool json_take(const char **at, char symbol);
void json_skip_space(const char **at);
/* Appends the string's characters, unless `out` is NULL. Refuses NUL and half a surrogate pair. */
bool json_scan_string(const char **at, GString *out);
bool json_scan_value(const char **at);
/* NaN or an infinity at `start`, which JSON lacks but Python writes. Moves only if it is there. */
bool json_scan_not_finite(const char *start, const char **at);
