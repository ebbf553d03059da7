/* PostgreSQL as a source. Change capture uses the connection and the snapshot directly. */
#pragma once

#include "common/db/db.h"
#include "exporter/sources/source.h"

typedef struct {
    Source source;
    Db *db;
    char *snapshot; /* the exported snapshot that it is in or, if joined, enters for each read */
    bool joined;
    bool skips_queries; /* describing one would wait for its tables' locks */
    int blocked_rounds;
    char *tag; /* the application_name of the connections that have joined it */
} PostgresSource;

/* Takes the connection. */
Source *postgres_source_new(const Config *config, Db *db);
/* As `begin`, but in a snapshot that another connection has exported. */
bool postgres_begin_in(Source *source, const char *snapshot, Error *err);

static inline Db *postgres_db(const Source *source)
{
    return ((const PostgresSource *)source)->db;
}

/* Takes no lock on any table. */
GPtrArray *postgres_describe(Source *source, Error *err);
GPtrArray *postgres_split(Source *source, const SourceTable *table, Error *err);
bool postgres_read(Source *source, const Selection *selection, Sink *sink, Error *err);
/* Runs "SELECT <list>" over the selection, with the same care as a read. */
PGresult *postgres_aggregate(Source *source, const Selection *selection, const char *list,
                             Error *err);
void postgres_append_name(Source *source, GString *sql, const SourceColumn *column);
void postgres_append_value(Source *source, GString *sql, const SourceColumn *column,
                           const char *value);
bool postgres_open_transactions(Source *source, char ***names, Error *err);
bool postgres_mark(Source *source, const SourceTable *table, int64_t *mark, Error *err);
void postgres_append_written_since(GString *sql, const SourceTable *table, int64_t mark);
bool postgres_fingerprint(Source *source, const Selection *selection, char **text, Error *err);
/* Appends " FROM ... WHERE ...". */
void postgres_append_from(GString *sql, const Selection *selection);

#define MONEY_TEXT_SIZE 32

/* Whether the staged form of this column's values differs from PostgreSQL's text form. */
bool postgres_needs_staging(const SourceColumn *column);
/* The staged form, which points into the value or into `room`. */
Cell postgres_stage_value(const SourceColumn *column, Cell value, char room[MONEY_TEXT_SIZE]);
