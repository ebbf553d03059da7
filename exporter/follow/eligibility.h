/* Which tables the log can carry exactly, and publishing can never make unwritable. */
#pragma once

#include "exporter/tables/plan.h"

typedef struct {
    Plugin plugin;
    bool exact_numbers; /* wal2json can print NaN and infinities */
    int server_version;
} Capture;

/* Whether its updates and deletes can be published without making them fail. */
bool table_has_identity(const SourceTable *table, int server_version);
bool rule_follows_rows(const TableRule *rule);
/* Gives a plan of mode "cdc" a problem if it cannot be followed. */
void eligibility_check(TablePlan *plan, const Capture *capture);
/* Says which columns are left out because the log lacks them, or gives NULL. */
char *eligibility_notice(const TablePlan *plan);
