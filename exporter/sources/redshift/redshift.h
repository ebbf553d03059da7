/* Redshift as a source. One connection does everything, because a snapshot cannot be shared. */
#pragma once

#include "common/db/db.h"
#include "exporter/sources/source.h"

typedef struct {
    Source source;
    Db *db;
} RedshiftSource;

/* Takes the connection. */
Source *redshift_source_new(const Config *config, Db *db, Error *err);

static inline Db *redshift_db(const Source *source)
{
    return ((const RedshiftSource *)source)->db;
}

/* A query that fails costs the snapshot, so this comes before any read. */
GPtrArray *redshift_describe(Source *source, Error *err);

bool redshift_read(Source *source, const Selection *selection, Sink *sink, Error *err);
/* Passes on the rows of any SELECT as they arrive, with the text that Redshift gives. */
bool redshift_stream(Db *db, const char *sql, Sink *sink, Error *err);
void redshift_append_relation(GString *sql, const SourceTable *table);
/* Appends " FROM ... WHERE ...". */
void redshift_append_from(GString *sql, const Selection *selection);

bool redshift_unload(Source *source, const Selection *selection, Store *store, StagingArea *area,
                     Step *step, Error *err);
/* Unloads a SELECT into a fresh folder, with the step's NULL marker, and lists the files there. */
bool redshift_unload_query(Source *source, const char *select, Store *store, const char *folder,
                           Step *step, Error *err);

/* For a selection whose row count changed between two statements. Returns false. */
bool redshift_refuse_unsteady(Error *err);

bool redshift_fingerprint(Source *source, const Selection *selection, char **text, Error *err);
bool redshift_can_compare(Source *source, const Comparison *comparison);
bool redshift_compare(Source *source, Comparison *comparison, Error *err);

static inline const SourceColumn *selected_column(const Selection *selection, size_t place)
{
    return &selection->table->columns[selection->columns[place]];
}
