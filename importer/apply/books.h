/*
 * What redferry keeps on the target, in its own schema: the ledger, the registry of tables and the
 * copies under way (docs/formats.md). Books mirror one pipeline's rows in memory; after a rollback,
 * read them again.
 */
#pragma once

#include "common/batch/batch.h"
#include "importer/targets/target.h"

#define COPY_FILES_TABLE OWN_SCHEMA ".copy_files"
#define UNFIT_TABLE_NAME "unfit_values"
#define RECOPY_HINT "Run `redferry-import recover --yes` to have the table copied again."

typedef struct {
    int64_t revision; /* raised by every transaction that holds the ledger */
    int64_t number;   /* the last batch applied; 0 if none */
    char stream[65];
    char hash[SHA256_HEX_SIZE];
    char recovery[65]; /* the `recover` request whose base batch may be jumped to, or empty */
} Ledger;

static inline bool ledger_equal(const Ledger *a, const Ledger *b)
{
    return a->revision == b->revision && strcmp(a->hash, b->hash) == 0;
}

void ledger_advance(Ledger *ledger, const Batch *batch);

typedef enum { ORIGIN_MADE, ORIGIN_GIVEN, ORIGIN_ADOPTED } Origin;

typedef struct {
    char *source_schema, *source_name; /* as shapes name it */
    char *table;                       /* on the target, quoted; NULL until a step has claimed it */
    Origin origin;
    char *signature; /* see define.h; NULL like `table` */
    char *stale;     /* why it is parked, or NULL */
} Entry;

typedef struct {
    char *side;   /* the side table's name */
    char *source; /* see books_source */
    int64_t touched;
    bool spoiled; /* it lacks rows, and its side table is gone */
} Copy;

typedef struct {
    Target *target;
    char *pipeline; /* as a literal */
    char *ledger_table;
    bool stored; /* false in a rehearsal on a target that has no books yet */
    Ledger ledger;
    GHashTable *entries; /* books_source -> Entry */
    GHashTable *copies;  /* side -> Copy */
} Books;

/* Creates redferry's own tables if they are missing and the target may be written. */
Books *books_open(Target *target, Error *err);
void books_free(Books *books);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Books, books_free)
bool books_read(Books *books, Error *err);

/* Begins a transaction that holds the ledger. ERROR_TRANSIENT if that has changed since read. */
bool books_begin(Books *books, Error *err);
/* Writes the ledger, as of this batch if one is given, and commits. */
bool books_commit(Books *books, const Batch *batch, Error *err);

/* How a source table is known here; the caller frees it. */
char *books_source(const char *schema, const char *name);
/* Never NULL; a new entry is not stored until it is saved. */
Entry *books_entry(Books *books, const char *schema, const char *name);
bool books_save(Books *books, const Entry *entry, Error *err);
/* Leaves the entry as if it were new. */
bool books_strike(Books *books, Entry *entry, Error *err);
/* Marks the table as not right until its next copy lands. */
bool books_park(Books *books, const char *schema, const char *name, const char *why, Error *err);
/* Fails if another pipeline, or another table of this one, writes there. */
bool books_check_free(Books *books, const Entry *entry, const Table *table, Error *err);

/* The name of the side table for a step's copy; the caller frees it. */
char *books_side(const Books *books, const Step *step);
bool books_save_copy(Books *books, const Step *step, int64_t touched, Error *err);
/* Drops the side table, if it is there. A spoiled copy is remembered, so that none adds to it. */
bool books_end_copy(Books *books, Copy *copy, bool spoil, Error *err);
bool books_spoil_copy(Books *books, const Step *step, Error *err);
