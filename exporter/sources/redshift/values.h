/* SQL that gets values out of Redshift unchanged. `name` is a quoted column. */
#pragma once

#include "common/batch/csv.h"
#include "common/batch/type.h"

#define FLOAT_TEXT_SIZE 40

/* For a read through the connection. Its result goes through values_stage. */
void values_append_exact(GString *sql, const Type *type, const char *name);
/* The staged form, which points into the value or into `room`. */
Cell values_stage(const Type *type, Cell value, char room[FLOAT_TEXT_SIZE]);

/* For UNLOAD, of the values that are not awkward. */
void values_append_unloaded(GString *sql, const Type *type, const char *name);
/*
 * Appends "WHEN ... THEN <result>" for the values that UNLOAD would change or COPY refuse, if the
 * type has any. `alone` says that the row has no other column.
 */
void values_append_awkward(GString *sql, const Type *type, const char *name, bool alone,
                           const char *result);

/* Whether values_append_text works for every value of the type. */
bool values_have_text(const Type *type);
/* A VARCHAR that differs wherever the values do; except for floats, the staged form. */
void values_append_text(GString *sql, const Type *type, const char *name);
bool values_are_strings(const Type *type);
