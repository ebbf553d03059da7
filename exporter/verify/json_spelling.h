/* The ways in which a target may write out a JSON value that it was given. */
#pragma once

#include "common/batch/csv.h"

typedef enum {
    SPELLING_GIVEN,
    SPELLING_STRIPPED, /* with no white space between tokens */
    SPELLING_COMPACT,  /* also with the fewest escapes, and a repeated name's last value only */
    SPELLING_JSONB,    /* PostgreSQL's: as compact, but sorted, spaced, and with no exponents */
    SPELLING_COUNT,
} Spelling;

/* Borrows from the value or from `room`. Text that is not JSON comes back as it is. */
Cell json_respell(Cell value, Spelling spelling, GString *room);
