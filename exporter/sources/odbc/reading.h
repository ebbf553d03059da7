/* One read of a Selection: its SQL, how each column is fetched, and the staging of its rows. */
#pragma once

#include "exporter/sources/odbc/dialect.h"

struct Reading {
    OdbcSource *odbc;
    Selection selection;
    GArray *fetches;  /* Fetch; a caller that selects further columns adds theirs */
    GPtrArray *rooms; /* GString, two for each column */
    bool *is_key;
    Cell *cells; /* the row that was last staged */
};

/* Borrows what the selection points to. */
Reading *reading_new(OdbcSource *odbc, const Selection *selection);
void reading_free(Reading *reading);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reading, reading_free)

static inline const SourceColumn *reading_column(const Reading *reading, size_t index)
{
    return &reading->selection.table->columns[reading->selection.columns[index]];
}

Fetch odbc_fetch_of(const Dialect *dialect, const SourceColumn *column);
/* What to select for this column. */
void reading_append_column(const Reading *reading, GString *sql, const SourceColumn *column);
/* The same for all of the selection's. */
void reading_append_columns(const Reading *reading, GString *sql);
/* Appends " FROM ... WHERE ...", to which " AND ..." may be added. */
void reading_append_from(const Reading *reading, GString *sql);
Call *reading_call(const Reading *reading, const char *sql, bool whole);
/* Fills in `cells`, from a row that starts with the selection's columns. */
bool reading_stage(Reading *reading, const Cell *row, Error *err);
/* Gives the sink every row that the statement returns. */
bool reading_pass(Reading *reading, const char *sql, Sink *sink, Error *err);
/* The same for the selection's plain SELECT. */
bool reading_run(Reading *reading, Sink *sink, Error *err);
