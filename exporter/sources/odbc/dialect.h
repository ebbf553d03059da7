/* What differs between the engines behind ODBC. Members that are left out get the standard way. */
#pragma once

#include "exporter/sources/odbc/link.h"
#include "exporter/sources/source.h"

typedef struct Dialect Dialect;

/* See courtesy.h. */
typedef struct {
    Link *link;
    GHashTable *probes; /* statements that need the locks that the reads hold */
    int64_t due;
    bool gave_way;
} Courtesy;

typedef struct {
    Source source;
    Link *link;
    const Dialect *dialect;
    char *home; /* the schema, or the database, that a bare table name is in */
    Courtesy courtesy;
} OdbcSource;

/* A column as the catalog has it. */
typedef struct {
    const char *name;
    const char *type_name; /* in lower case */
    int sql_type;          /* ODBC's code, or 0 */
    int64_t size, scale;
} ColumnFacts;

typedef struct {
    const char *names; /* each between bars */
    const char *type;  /* gets the column's size, if it is a type that has one */
} TypeRule;

typedef struct Reading Reading;

struct Dialect {
    const char *product; /* a pattern for SQL_DBMS_NAME */
    bool speaks_utf8;
    bool has_databases; /* in place of schemas; tables in the connection's own need no prefix */
    unsigned leeway;    /* TimeLeeway */
    const char *quotes; /* the opening and the closing one */
    const char *const *setup;
    const char *home_sql;
    const char *clock_sql;  /* the time in UTC */
    const char *tables_sql; /* as SQLTables, with a row count for its remarks */
    const char *system_schemas;
    /* Name, type name, size, scale, number, whether it is computed, and its place in the key. */
    char *(*columns_sql)(const OdbcSource *odbc, const SourceTable *table);
    bool lists_key; /* that last column is there */

    const TypeRule *types;
    /* In place of `types`. `wanted` is what the user's `types` names, or NULL. */
    void (*classify)(const ColumnFacts *facts, const Type *wanted, Type *type);

    /* What to select for a column, or for its MAX, which is `operand`. */
    void (*append_reading)(GString *sql, const SourceColumn *column, const char *operand);
    /* Turns the result of that into text for odbc_stage. Returns NULL, or what the value is. */
    const char *(*unpack)(const Type *type, Cell *value, GString *room);
    /* A function that both sides of a comparison must pass through, or NULL. */
    const char *(*comparer)(const SourceColumn *column);
    void (*append_value)(GString *sql, const SourceColumn *column, const char *value);

    /* Starts a snapshot, or sets `unsteady`. */
    bool (*begin)(OdbcSource *odbc, Error *err);
    const char *const *end;     /* the first of these commits */
    const char *brief_wait_sql; /* limits the wait for a table's lock to a second */
    const char *waited_code;    /* ends the code of the error that follows */
    bool locks_until_commit;
    bool (*read)(Reading *reading, Sink *sink, Error *err);
    bool (*open_transactions)(OdbcSource *odbc, char ***names, Error *err);
    bool (*horizon)(OdbcSource *odbc, const SourceColumn *column, char **value, Error *err);
};

extern const Dialect sqlite_dialect, mariadb_dialect, mysql_dialect, sqlserver_dialect;

void odbc_append_name(const OdbcSource *odbc, GString *sql, const char *name);
void odbc_append_table(const OdbcSource *odbc, GString *sql, const SourceTable *table);
/* In single quotes, which it doubles. */
void odbc_append_text(GString *sql, const char *text);
void odbc_append_standard_value(GString *sql, const SourceColumn *column, const char *value);
/* `statements` may be NULL. */
bool odbc_execute_all(OdbcSource *odbc, const char *const *statements, Error *err);
/* Whether the column's type name is one of these, each between bars. */
bool declared_as(const SourceColumn *column, const char *names);
bool is_among(const char *name, const char *names);

GPtrArray *odbc_describe(Source *source, Error *err);
/* Gives the table its next column, with a refusal if the type is unknown. */
SourceColumn *odbc_add_column(const Dialect *dialect, SourceTable *table, const ColumnFacts *facts);
/* The user's, or else the catalog's; may be NULL. */
char *const *odbc_key_names(const SourceTable *table);
bool odbc_is_key(const SourceTable *table, const char *column);
bool type_is_text(const Type *type);

#define ALLOW_SNAPSHOTS "ALTER DATABASE CURRENT SET ALLOW_SNAPSHOT_ISOLATION ON"
bool sqlserver_has_snapshots(OdbcSource *odbc, bool *allowed, Error *err);
