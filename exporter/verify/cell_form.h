/* Puts a staged value into the form in which it enters a checksum, as sum_sql.c does in SQL. */
#pragma once

#include "common/batch/csv.h"
#include "common/checksum/form.h"
#include "common/db/db.h"

typedef struct Former Former;

Former *former_new(void);
void former_free(Former *former);

/* Appends the form and a comma. */
void former_append(Former *former, GString *out, Form form, Cell value, Engine engine);
/* The first hex digits of the text's MD5, as a number. */
uint64_t former_hash(Former *former, const GString *text, unsigned digits);
