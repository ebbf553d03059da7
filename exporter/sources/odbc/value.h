/* Puts a driver's values into their staged form (docs/formats.md), and never changes one. */
#pragma once

#include "common/batch/csv.h"
#include "common/batch/type.h"

/* Ordinarily a year has four digits, and a second at most six decimals. */
typedef enum { TIME_SHORT_YEARS = 1, TIME_CUT_TO_SIX = 2, TIME_ALL_DECIMALS = 4 } TimeLeeway;

/*
 * `value` has a terminator, and is text, hex for binary, or the bytes of a double for a float. It
 * may end up pointing into `room`. Returns false if the type cannot hold it.
 */
bool odbc_stage(const Type *type, unsigned leeway, Cell *value, GString *room);
/* Appends the fewest digits that give the number back. With `plain`, there is no exponent. */
void append_float(GString *out, double number, bool single, bool plain);
