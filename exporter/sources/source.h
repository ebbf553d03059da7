/*
 * One connection to a source. Modes say what to read with a Selection and never see the engine, so
 * they do not multiply by sources. A Source belongs to one thread.
 */
#pragma once

#include "common/batch/stager.h"
#include "exporter/sources/table.h"

typedef struct {
    const SourceTable *table; /* its rule's `query` and `where` always apply */
    const size_t *columns;    /* indexes into the table's */
    size_t column_count;
    const char *condition; /* further SQL that rows must satisfy; may be NULL */
    const void *piece;     /* one of what `split` returned; NULL for all of the table */
    bool outside;          /* the rows for which `where` is false or NULL, in place of the others */
    bool highest;          /* one row with the greatest value of the one column, or with NULL */
} Selection;

/* Takes rows, with each value as docs/formats.md stages it. */
typedef struct Sink Sink;
struct Sink {
    bool (*row)(Sink *sink, const Cell *cells, Error *err);
    /* Optional: takes a row that is already in the staged dialect, with `null_marker`. */
    bool (*csv)(Sink *sink, const char *row, size_t size, Error *err);
    const char *null_marker;
};

typedef struct Source Source;
typedef struct Comparison Comparison;

/* Among open transactions, stands for one that may have had another name before. */
#define RENAMED_TRANSACTION "*"

typedef struct {
    /* SourceTable items for all that `tables` selects (config_table_rule), queries included. */
    GPtrArray *(*describe)(Source *source, Error *err);
    /* Between these two, `describe` and every read see one snapshot, where the engine has them. */
    bool (*begin)(Source *source, Error *err);
    bool (*end)(Source *source, Error *err);
    bool (*read)(Source *source, const Selection *selection, Sink *sink, Error *err);
    /* Runs a user's before_sql or after_sql, named `key`; `statements` may be NULL. */
    bool (*run_hook)(Source *source, const char *key, char *const *statements, Error *err);
    void (*free)(Source *source);

    /* For conditions: a column of the selected table, and one of its values, given as staged. */
    void (*append_name)(Source *source, GString *sql, const SourceColumn *column);
    void (*append_value)(Source *source, GString *sql, const SourceColumn *column,
                         const char *value);
    /*
     * Optional; called outside a snapshot. Names the other transactions that are open and may yet
     * write, each by a name that lasts as long as it does. Leaves NULL if the source cannot tell.
     */
    bool (*open_transactions)(Source *source, char ***names, Error *err);
    /*
     * Optional; called before the snapshot that reads the rows. For a column that the engine itself
     * assigns, a value below which everything has committed. Leaves NULL for any other column.
     */
    bool (*horizon)(Source *source, const SourceColumn *column, char **value, Error *err);
    /*
     * Optional, together. A mark for the present snapshot, or 0 if this table can have none; and a
     * condition that selects at least every row that was written since.
     */
    bool (*mark)(Source *source, const SourceTable *table, int64_t *mark, Error *err);
    void (*append_written_since)(GString *sql, const SourceTable *table, int64_t mark);
    /*
     * Optional: has the source work out a text that changes whenever the selected rows do. Leaves
     * NULL if it cannot. Without this operation, the rows are read to find out.
     */
    bool (*fingerprint)(Source *source, const Selection *selection, char **text, Error *err);

    /* Optional: has the source write the rows to the store itself, and adds them to the step. */
    bool (*unload)(Source *source, const Selection *selection, Store *store, StagingArea *area,
                   Step *step, Error *err);

    /* Optional, together: has the source make a comparison (comparison.h) where it can. */
    bool (*can_compare)(Source *source, const Comparison *comparison);
    bool (*compare)(Source *source, Comparison *comparison, Error *err);

    /* Optional, together: reading on several connections. */
    /* Another connection that reads in this one's snapshot. Safe from any thread. */
    Source *(*join)(const Source *source, Error *err);
    /* At least one piece; the array frees them. */
    GPtrArray *(*split)(Source *source, const SourceTable *table, Error *err);
    /* Ends the joined connections that have been keeping someone else waiting. */
    bool (*give_way)(Source *source, Error *err);
} SourceOps;

typedef enum { SOURCE_POSTGRES, SOURCE_REDSHIFT, SOURCE_ODBC } SourceKind;

/* Each driver embeds this as its first member. */
struct Source {
    const SourceOps *ops;
    const Config *config;
    SourceKind kind;
    const char *default_schema;
    int64_t snapshot_time; /* on the source's clock; set by `begin` */
    cJSON *skipped;        /* see source_selects; may be NULL */
    bool unsteady;         /* set by `begin` if it got no snapshot, so that two reads may differ */
};

Source *source_open(const Config *config, Error *err);
void source_free(Source *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Source, source_free)

/* The rule's mode, or this source's default. */
Mode source_mode(const Source *source, const TableRule *rule);
/*
 * config_table_rule, for a table whose id lasts through a rename. One that is skipped by its own
 * name is noted in `skipped`, as its schema and name under its id.
 */
bool source_selects(Source *source, uint32_t id, const char *schema, const char *name,
                    TableRule *rule);
/* Whether an entry with no wildcard names it, which is what it takes to export a view. */
bool source_names_exactly(const Source *source, const char *schema, const char *name);
