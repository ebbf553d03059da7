/*
 * The one owner of the batch number. Any thread may hand it a parcel: steps, and the state that
 * holds once they are applied. A parcel is never split between batches, and parcels keep their
 * order. A failure to publish ends the session.
 */
#pragma once

#include "exporter/publish/origin.h"

#include "common/batch/stager.h"

typedef struct Publisher Publisher;

/* Must exist from before its steps' files are begun, because it keeps them from being swept. */
typedef struct {
    GPtrArray *steps;    /* Step; the stagers have finished, though uploads may be under way */
    const char *section; /* the member of the batch's state that `state` replaces */
    cJSON *state;        /* owned; NULL leaves the state as it is */
    char *position;      /* owned; the source's log is read up to here. Alone, it makes no batch */
    int64_t source_time; /* the newest commit or read that the steps hold, or 0 */
    bool patient;        /* may wait for company, up to batch.interval */

    Publisher *publisher;
    int64_t floor;
} Parcel;

Parcel *parcel_new(Publisher *publisher);
/* A parcel that keeps nothing from being swept until parcel_hold. */
Parcel *parcel_new_idle(Publisher *publisher);
/* Keeps all files that are begun from now on and, if given, those that `other` keeps. */
void parcel_hold(Parcel *parcel, const Parcel *other);
void parcel_free(Parcel *parcel);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Parcel, parcel_free)

/* Goes on from the origin, which it borrows. Writes nothing until it is given something. */
Publisher *publisher_new(const Config *config, Store *store, const Origin *origin, Error *err);
/* Returns false, with the cause, if publishing has failed. */
bool publisher_healthy(Publisher *publisher, Error *err);
void publisher_free(Publisher *publisher);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Publisher, publisher_free)

StagingArea *publisher_staging(Publisher *publisher);
/* Takes the parcel, and returns its ticket. Tickets rise. */
int64_t publisher_submit(Publisher *publisher, Parcel *parcel);
/* Takes state that is worth no batch of its own; the next one carries it. NULL withdraws it. */
void publisher_note(Publisher *publisher, const char *section, cJSON *state);
/* Every parcel up to the returned ticket is stored and announced. */
int64_t publisher_done(Publisher *publisher);
bool publisher_wait(Publisher *publisher, int64_t ticket, Error *err);
