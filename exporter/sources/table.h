/*
 * A table, view or query as the source's catalog describes it. Whoever makes one fills it in; once
 * shared it is immutable, reference-counted and safe from any thread.
 */
#pragma once

#include "common/batch/shape.h"

typedef struct {
    Column column;  /* name, staged type, and what a Redshift source carries over */
    char *declared; /* the type as the source's own SQL spells it */
    int number;     /* lasts through a rename; 0 where the source has no such thing */
    bool generated; /* PostgreSQL's log leaves such columns out */
    char *refusal;  /* why it cannot be exported, completing "column x ..."; usually NULL */

    /* PostgreSQL's alone. */
    uint32_t type_id;
    int32_t modifier;
    bool is_money;
    int money_scale;
    bool is_virtual;
    char *type_parts;     /* words for the enum labels and composites inside; may be NULL */
    GHashTable *labels;   /* of an enum, or an array or a domain of one; NULL otherwise */
    char *missing;        /* what rows older than the column hold; NULL for NULL */
    bool missing_differs; /* between partitions */
} SourceColumn;

/* Where PostgreSQL keeps a table's rows: the table itself, or one of its leaf partitions. */
typedef struct {
    uint32_t id;
    char *schema, *name;
    char kind, persistence, identity; /* as in pg_class */
    char **identity_columns;          /* NULL under FULL, or with no usable identity */
    bool readable;                    /* directly, rather than through its root */
    bool born_attached;               /* created as a partition, and never detached */
    uint32_t filenode, toast;
    /* These change whenever, in turn, any column, the name and the place in the tree do. */
    int64_t columns_version, name_version, attachment_version;
    uint32_t key_version;        /* and the primary key */
    int64_t publication_version; /* likewise its place in the publication; 0 if it has none */
    bool pinned; /* listed in a publication, which keeps it from becoming unlogged */
} Heap;

typedef struct {
    char *schema; /* "" if the source has none */
    char *name;
    TableRule rule;
    SourceColumn *columns;
    size_t column_count;
    char **key;          /* the primary key's columns, or NULL */
    bool key_deferrable; /* two rows may share it inside a transaction */
    bool is_view;        /* or a query, or anything else with no log of changes */
    int64_t rows;        /* an estimate, or 0 */
    Error *problem;      /* why it cannot be read; usually NULL */
    DistStyle diststyle; /* Redshift's, as are the next three */
    char *distkey;
    char **sortkey;
    bool interleaved;

    /* PostgreSQL's alone. */
    uint32_t id;
    bool partitioned, is_partition;
    bool owned;        /* by our role, as publishing it requires */
    GArray *heaps;     /* Heap, by id; empty on other engines */
    GArray *ancestors; /* uint32_t ids of the partitioned tables above its heaps */
} SourceTable;

/* Has room for this many columns. The rule borrows from the configuration. */
SourceTable *source_table_new(const char *schema, const char *name, const TableRule *rule,
                              size_t room);
SourceColumn *source_table_add_column(SourceTable *table, const char *name, Type type,
                                      const char *declared);
/* Appends a copy of another table's column. */
void source_table_copy_column(SourceTable *table, const SourceColumn *column);
SourceTable *source_table_ref(const SourceTable *table);
void source_table_unref(SourceTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceTable, source_table_unref)

/* Appends a heap with no names yet; the caller keeps them in order. */
Heap *source_table_add_heap(SourceTable *table, uint32_t id);
/* The rule's query, ready to stand in brackets; the caller frees it. */
char *source_table_query(const SourceTable *table);

/* Gives the table a problem, for the caller to fill in with error_set. */
Error *source_table_refuse(SourceTable *table);
/* Each gives NULL if there is none. */
const SourceColumn *source_table_column(const SourceTable *table, const char *name);
const SourceColumn *source_table_column_numbered(const SourceTable *table, int number);
const Heap *source_table_heap(const SourceTable *table, uint32_t id);
