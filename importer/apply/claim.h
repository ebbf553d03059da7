/* Which table of the target a shape goes to, and whether this pipeline may write there. */
#pragma once

#include "importer/apply/books.h"
#include "importer/plan/define.h"

typedef struct {
    Table *table;
    Entry *entry;
    Precedent before;
    bool first;        /* this pipeline has not written there yet */
    bool foreign_rows; /* it holds others' rows, which target.existing says to replace or adopt */
} Claim;

/* The table on the target for a source's table; it may not exist. */
Table *claim_locate(Target *target, const char *schema, const char *name, bool schema_chosen,
                    Error *err);
/* Says that the step's tables will be needed. */
void claim_expect(Books *books, const Step *step);
/* Changes nothing of the table. */
bool claim_examine(Books *books, const Step *step, Claim *claim, Error *err);
/* Records that the table now has the step's shape. */
bool claim_record(Books *books, Plan *plan, const Step *step, const Claim *claim, Error *err);
/* Follows the step's `old_name`, planning into `plan`. */
bool claim_rename(Books *books, Plan *plan, const Step *step, Error *err);
