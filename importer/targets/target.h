/* A connection to the target, PostgreSQL or Redshift. A Target belongs to one thread. */
#pragma once

#include "common/store/store.h"
#include "importer/targets/table.h"

#define OWN_SCHEMA "redferry"

typedef enum {
    TARGET_WRITE,
    TARGET_PRINT,    /* statements that would change anything are printed, not run */
    TARGET_REHEARSE, /* they are neither printed nor run */
} TargetMode;

typedef struct {
    Db *db;
    Engine engine;
    const Config *config;
    Store *store; /* Redshift loads through it; may be NULL */
    TargetMode mode;
    bool folds_names;      /* Redshift, unless it is set to keep case */
    bool may_skip_links;   /* PostgreSQL lets this user set session_replication_role */
    bool has_large_values; /* see Plan */
    bool defers;           /* PostgreSQL, in transactions: target_run may use db_defer */
    char *default_schema;
    GHashTable *tables; /* see target_table */
    GHashTable *expected;
    GHashTable *schemas; /* those known to exist */
    GHashTable *answers; /* query -> PGresult or NULL; see target_ask_ahead */
} Target;

Target *target_connect(const Config *config, Store *store, TargetMode mode, Error *err);
void target_free(Target *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Target, target_free)

/* For a statement that changes something. `rows` may be NULL. */
bool target_execute(Target *target, const char *sql, int64_t *rows, Error *err);
bool target_run(Target *target, Error *err, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Keeps, until the next commit, the answer to a query that may fail and so abort a transaction. */
bool target_ask_ahead(Target *target, const char *sql, Error *err);
/*
 * PostgreSQL: until the transaction ends, any other that asks for this name waits. It ends the
 * holder's connection if that has waited a long time for its client, as for a paused importer.
 */
bool target_exclude_others(Target *target, const char *name, Error *err);
bool target_commit(Target *target, Error *err);
/* Ends a failed transaction, if there is one. False if the connection is of no more use. */
bool target_abandon(Target *target);
/* The same, and forgets the tables. */
bool target_rollback(Target *target);

/* The name as the target will store it; the caller frees it. */
char *target_fold(const Target *target, const char *name);
/*
 * Describes a table, given its stored names, once; one that is not there has `exists` false. The
 * Target owns the result until target_forget_tables.
 */
Table *target_table(Target *target, const char *schema, const char *name, Error *err);
/* Has this table described along with the next one, in one query. */
void target_expect(Target *target, const char *schema, const char *name);
void target_forget_tables(Target *target);
bool target_has_schema(Target *target, const char *schema, bool *exists, Error *err);
/* Creates the schema if it is not there. */
bool target_need_schema(Target *target, const char *schema, Error *err);
bool target_has_rows(Target *target, const Table *table, bool *has_rows, Error *err);
