/* Turns an output plugin's messages into events. Values stay in PostgreSQL's text form. */
#pragma once

#include "exporter/changes/change.h"

typedef uint64_t Lsn;

typedef struct {
    char *name;
    uint32_t type_id; /* 0 if the plugin does not say */
    int32_t modifier;
    bool has_modifier;
    bool in_identity; /* `old`, when there is one, holds this column */
} RelationColumn;

/* A table's layout at one point of the stream. It lasts at least until the next message. */
typedef struct {
    uint64_t serial; /* differs for each Relation that any decoder makes, even an equal one */
    uint32_t id;     /* 0 if the plugin gives only names */
    char *schema, *name;
    RelationColumn *columns;
    size_t column_count;
    bool partial; /* the table may have further columns, which the change left alone */
} Relation;

typedef enum { EVENT_NONE, EVENT_BEGIN, EVENT_COMMIT, EVENT_CHANGE, EVENT_TRUNCATE } EventKind;

/* Borrows from the decoder and the message. */
typedef struct {
    EventKind kind;
    Lsn lsn;      /* begin: where its commit record starts; commit: where that ends */
    uint32_t xid; /* begin */
    int64_t time; /* begin and commit: of the commit, since 1970 */
    const Relation *relation;
    Change change; /* its cells are in the relation's order */
    const Relation *const *truncated;
    size_t truncated_count;
} Event;

typedef struct Decoder Decoder;
struct Decoder {
    /* Refuses a malformed message with ERROR_FAILED. */
    bool (*decode)(Decoder *decoder, const char *message, size_t size, Event *event, Error *err);
    void (*free)(Decoder *decoder);
};

/* For the decoders themselves. A new Relation copies the names, and its columns are zeroed. */
Relation *relation_new(const char *schema, const char *name, size_t column_count);
void relation_free(void *data);

/* For protocol version 1, in text. */
Decoder *pgoutput_decoder_new(void);
/* For the options below. */
Decoder *wal2json_decoder_new(void);
/* Name, value, name, value, ..., NULL. `exact_numbers` needs wal2json 2.6. */
const char *const *wal2json_options(bool exact_numbers);
