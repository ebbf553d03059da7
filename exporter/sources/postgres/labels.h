/*
 * An enum's labels. One that is added, used and renamed between two looks at the catalog leaves no
 * trace there, and shows only as a value in the log that is no label.
 */
#pragma once

#include "common/batch/csv.h"

/* A set of strings from a JSON array; NULL for NULL. */
GHashTable *labels_parse(const char *json);
/* Whether the value is no text, or one of the labels, or an array of them. */
bool labels_explain(GHashTable *labels, Cell value);
