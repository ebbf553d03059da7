/*
 * A libpq connection to PostgreSQL or Redshift, with the engine detected, text formats pinned and
 * errors classified. Every wait ends at a stop request, which cancels the statement.
 * A Db belongs to one thread, except for db_cancel.
 */
#pragma once

#include "common/config/config.h"

#include <libpq-fe.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)

typedef enum { ENGINE_POSTGRES, ENGINE_REDSHIFT } Engine;

typedef struct {
    PGconn *conn;
    PGcancel *canceller;
    Engine engine;
    int version;       /* as PQserverVersion */
    int money_scale;   /* decimals in the currency of the database's own locale */
    const char *role;  /* "source" or "target", for messages */
    GString *deferred; /* see db_defer */
} Db;

typedef enum { DB_ORDINARY, DB_REPLICATION } DbPurpose;

/* A refused login is never ERROR_TRANSIENT, because Redshift locks a user out after five. */
Db *db_connect(const DatabaseConfig *config, const char *role, DbPurpose purpose, Error *err);
void db_free(Db *db);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Db, db_free)

/* The first line that the command prints; the caller frees it. */
char *db_run_password_command(const char *command, const char *role, Error *err);

/* One statement, or on PostgreSQL several. A COPY returns as soon as its data phase starts. */
PGresult *db_query(Db *db, const char *sql, Error *err);
/* `values` are text parameters; a NULL is SQL's. */
PGresult *db_query_with(Db *db, const char *sql, const char *const *values, size_t count,
                        Error *err);
bool db_execute(Db *db, const char *sql, Error *err);
/* PostgreSQL: saves a round trip by going along with the next statement, whose failure it may be.
 */
bool db_defer(Db *db, const char *sql, Error *err);
/* Runs a user's before_sql or after_sql, named `key`; `statements` may be NULL. */
bool db_run_hook(Db *db, const char *key, char *const *statements, Error *err);

/* The two halves of db_query. db_finish also ends a COPY whose data phase is over. */
bool db_send(Db *db, const char *sql, Error *err);
PGresult *db_finish(Db *db, Error *err);
/* Waits at most this long for input, and takes in what has come. */
bool db_wait(Db *db, int64_t microseconds, Error *err);
void db_cancel(Db *db);
/* Describes a failed result or, given NULL, the connection's last failure. Returns false. */
bool db_fail(Db *db, const PGresult *result, Error *err);

/* Whether an error with this SQLSTATE may pass by itself. */
bool db_state_is_transient(const char *state);

int64_t db_int(const PGresult *result, int row, int column);
bool db_bool(const PGresult *result, int row, int column);
/* NULL for SQL's NULL. */
const char *db_text(const PGresult *result, int row, int column);
