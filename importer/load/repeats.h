/* Keys that stand for more than one row, in the files or in the table. */
#pragma once

#include "importer/load/merge.h"

/* Leaves one staged row a key where `newer` tells which, and otherwise refuses. */
bool repeats_settle(Merge *merge, Error *err);
/* Refuses, with "<key> <fault> table <name>", a staged key that several of the table's rows have.
 */
bool repeats_refuse_in_table(const Merge *merge, const Binding *binding, const char *fault,
                             const char *hint, Error *err);
