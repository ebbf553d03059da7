/*
 * A connection to an ODBC driver. Driver calls block and cannot be polled, so each runs on a thread
 * of its own, which also fetches ahead while the caller works. At a stop request the caller cancels
 * the call and walks away; the connection is then spent. A Link belongs to one thread, and has one
 * call at a time.
 */
#pragma once

#include "exporter/sources/odbc/block.h"

typedef struct Link Link;
typedef struct Call Call;

Link *link_open(const char *connection_string, Error *err);
void link_close(Link *link);

typedef struct {
    char product[128]; /* SQL_DBMS_NAME */
    char quote[8];     /* goes around a name; a space if nothing does */
    bool wide;         /* text travels as UTF-16, in both directions; the caller sets this */
} LinkFacts;

LinkFacts *link_facts(Link *link);

typedef enum {
    ASK_SQL,
    ASK_EFFECT,         /* runs the SQL, and drops its rows */
    ASK_RESULT_COLUMNS, /* runs the SQL, and returns its columns as SQLColumns would */
    ASK_TABLES,
    ASK_COLUMNS,
    ASK_PRIMARY_KEY,
} Ask;

typedef struct {
    Ask ask;
    const char *sql;
    const char *schema, *table; /* a NULL schema is any */
    const Fetch *fetches;       /* NULL takes every column as text */
    size_t fetch_count;
    bool whole; /* all rows come as one block */
} Question;

/* Copies the question. The rows of successive results follow one another. */
Call *link_call(Link *link, const Question *question);
/* Hands over the next block, or NULL at the end. */
bool call_next(Call *call, Block **block, Error *err);
/* Cancels the call if it is unfinished. */
void call_free(Call *call);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Call, call_free)

/* For small results. */
Block *link_ask(Link *link, Question question, Error *err);
Block *link_query(Link *link, const char *sql, Error *err);
bool link_execute(Link *link, const char *sql, Error *err);

/* Places in the results of the catalog calls. */
enum { CATALOG_SCHEMA = 1, CATALOG_TABLE, CATALOG_COLUMN };
enum { TABLES_KIND = 3 };
enum { COLUMNS_SQL_TYPE = 4, COLUMNS_TYPE_NAME, COLUMNS_SIZE, COLUMNS_SCALE = 8, COLUMNS_COUNT };
enum { KEY_PLACE = 4 };
