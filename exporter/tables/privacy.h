/*
 * Remembers which columns were hidden, and under which key, so that a rename or a new mask_key
 * stops a table rather than reveal or mix its values. Safe from any thread.
 */
#pragma once

#include "exporter/export.h"

Privacy *privacy_new(const Export *export);
void privacy_free(Privacy *privacy);

/* Refuses each plan that would show what was hidden, and remembers what the others hide. */
void privacy_guard(Privacy *privacy, const Source *source, GPtrArray *plans);
