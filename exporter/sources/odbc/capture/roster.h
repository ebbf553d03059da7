/* The tables that are followed on SQL Server, and what is stored of each. */
#pragma once

#include "exporter/export.h"
#include "exporter/sources/odbc/capture/instance.h"
#include "exporter/verify/verifier.h"

#define CAPTURE_SECTION "capture"

/* What a copy was taken under. */
typedef struct {
    int64_t round;
    LogPlace floor; /* where its capture instance began then; earlier changes are in the copy */
} Basis;

typedef struct {
    TablePlan *plan;
    char print[SHA256_HEX_SIZE]; /* of all in the plan that a copy depends on */
    char *instance;
    bool failed; /* it is left alone until the next plan */

    bool live; /* the target has the table, and gets its changes */
    Basis basis;

    bool copying;
    size_t copy; /* its index in the copier */
    Basis copy_basis;
    Errand *repair;      /* that the copy answers; usually NULL */
    int64_t gathered_at; /* on the source's clock; 0 until then */
} Tracked;

typedef struct {
    GPtrArray *tables; /* Tracked */
    cJSON *stored;     /* the section as it was last published; NULL before that */
    bool planned;
    ErrorKind gravest; /* of the failures in `tables` */
} Roster;

bool roster_init(Roster *roster, const Export *export, Error *err);
void roster_clear(Roster *roster);
/* Describes the source anew. A table whose plan has changed is neither live nor copying after. */
bool roster_plan(Roster *roster, Export *export, OdbcSource *odbc, Error *err);
/* Logs and reports the problem, and takes the table out of the stream. */
void roster_fail(Roster *roster, Tracked *table, const Error *problem);
/* Puts the section into the parcel if it has changed. */
void roster_pack(Roster *roster, Parcel *parcel);
