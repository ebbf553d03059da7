/* The table that files are loaded into, and how the names in a file find its columns. */
#pragma once

#include "importer/targets/target.h"

typedef struct {
    Engine engine;
    int money_scale;
    Table *table;
    char *label;
    TableColumn **columns;
    size_t column_count;
    GHashTable *by_loose_name;
} LoadTable;

#define COLUMN_UNKNOWN (-1)
#define COLUMN_IGNORED (-2)

/* `name` is as the user wrote it. Borrows from the target, which must not forget its tables. */
LoadTable *load_table_open(Target *target, const char *name, Error *err);
void load_table_free(LoadTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LoadTable, load_table_free)

/*
 * The column of exactly this name or else the only one that differs in letter case, in blanks at
 * the ends, or in a space or hyphen for an underscore. COLUMN_IGNORED if the name is like one of
 * `ignored`, which may be NULL; otherwise COLUMN_UNKNOWN.
 */
int load_table_match(const LoadTable *table, char *const *ignored, const char *name);
/* Describes COLUMN_UNKNOWN, and returns false. */
bool load_table_unknown(const LoadTable *table, const char *name, ErrorKind kind, Error *err);
