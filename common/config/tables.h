/* What the keys of `tables` entries mean together. */
#pragma once

#include "common/config/options.h"

/* Splits the entry's names, and refuses keys that contradict each other. */
bool tables_finish_entry(TableDraft *draft, GPtrArray *memory, Error *err);
/* Call once all entries are read, and before config_table_rule. */
void tables_index(Config *config);
/* Refuses what is contradictory once all entries for one named table are folded. */
bool tables_check(const Config *config, Error *err);
