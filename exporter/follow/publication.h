/*
 * The pipeline's publications. Tables with no replica identity go in a second one, of inserts and
 * truncates alone, because publishing their updates would make the application's fail.
 */
#pragma once

#include "exporter/follow/eligibility.h"
#include "exporter/tables/entries.h"

#include "common/db/db.h"

typedef struct {
    char *name;
    uint32_t id; /* 0 if there is none */
    int64_t version;
    bool owned; /* by our role; if there is none, whether our role may make it */
    bool all_tables, via_root, has_generated;
    unsigned operations;
    GHashTable *tables;  /* id -> its entry */
    GHashTable *schemas; /* name -> its entry's id */
} Publication;

typedef struct {
    bool given; /* by source.publication, so never changed here */
    int server_version;
    Publication rows, inserts;
} Publications;

Publications *publications_read(Db *db, const Config *config, Error *err);
void publications_free(Publications *publications);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Publications, publications_free)

/* Notes in the table's heaps how each is published; the table must not be shared yet. */
void publications_annotate(const Publications *all, const TablePlan *plan);
/* Whether only the second publication carries it. */
bool publications_second_carries(const Publications *all, const SourceTable *table);

/* Reports what publications_mend could not do, with the SQL for someone who can. */
void publications_check(const Publications *all, GPtrArray *plans, ProblemReport *report,
                        void *context);
/*
 * Makes the publications hold these plans' tables and no others. A plan whose table it cannot
 * publish gets a problem. If `*changed`, the catalog must be read again.
 */
bool publications_mend(Db *db, const Publications *all, GPtrArray *plans, bool *changed,
                       Error *err);
/* Appends the name of each that it dropped. */
bool publications_drop(Db *db, const Publications *all, GPtrArray *dropped, Error *err);
