/* A table as the target has it, or will have it once the statements planned so far have run. */
#pragma once

#include "common/batch/type.h"
#include "common/db/db.h"

#define OWN_KEY_PREFIX "redferry_key_"

typedef struct {
    char *name;
    char *type_name; /* as the target's DDL spells it; a domain's base type */
    Type type;       /* text, if the type is not `known` */
    bool known;      /* false for an enum, a composite and the like */
    bool not_null;
    bool has_default;
    bool numbered; /* PostgreSQL: an identity that no UPDATE may set */
    bool in_key;   /* part of the primary key */
    bool computed; /* takes no value: a generated column, or Redshift's plain IDENTITY */
    bool pinned;   /* Redshift cannot drop it: part of the distribution, sort or primary key */
    bool rigid;    /* Redshift cannot resize it */
} TableColumn;

typedef struct {
    char *schema; /* NULL for a temporary table */
    char *name;
    char *sql; /* both, quoted */
    bool exists;
    bool is_view;       /* or anything else that is no table */
    GPtrArray *columns; /* TableColumn */
    GHashTable *by_name;
    char *primary_key;         /* PostgreSQL: the constraint's name, or NULL */
    char *own_key;             /* PostgreSQL: the key or index that redferry made, or NULL */
    char *found_in, *found_as; /* its names when it was described; NULL if it was not there */
    bool linked;               /* PostgreSQL: a foreign key leads from or to it */
    bool cascades;             /* PostgreSQL: deleting a row changes another table */
    bool sole_key;     /* PostgreSQL: nothing but the primary key, checked at once, is unique */
    bool has_triggers; /* PostgreSQL: or children, which may have them */
    bool has_views;    /* PostgreSQL */
    bool redefined;    /* made or altered in the open transaction */
} Table;

/* With no columns, and not existing yet. */
Table *table_new(const char *schema, const char *name);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

TableColumn *table_add_column(Table *table, Engine engine, const char *name, const char *type_name);
void table_set_type(TableColumn *column, Engine engine, const char *type_name);
void table_rename_column(Table *table, TableColumn *column, const char *name);
/* Whether Redshift refuses to resize a column that has this encoding. */
bool table_encoding_is_rigid(const char *encoding);
/* NULL if there is none. */
TableColumn *table_column(const Table *table, const char *name);
/* Gives `to` the definition of `from`, which then no longer exists. */
void table_move(Table *from, Table *to);
/* It no longer exists. */
void table_forget(Table *table);
