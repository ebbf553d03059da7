/* The replication slot, and the server that must be able to hold it. */
#pragma once

#include "exporter/follow/position.h"
#include "exporter/tables/entries.h"

typedef struct {
    char *name;
    bool given; /* by source.slot, so never made or dropped here */
    bool exists;
    char *other_database; /* if it belongs to one */
    char *plugin;
    Lsn confirmed;
    bool invalidated;
} Slot;

bool slot_read(Db *db, const Config *config, Slot *slot, Error *err);
void slot_clear(Slot *slot);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Slot, slot_clear)

const char *plugin_name(Plugin plugin);
/* Fails if the slot exists but is not this pipeline's to use, or was given and does not exist. */
bool slot_check(const Slot *slot, const Config *config, Error *err);
/* `releases` has a fix's first release in each major version that got it, rising, and then 0. */
bool server_is_older_than(int version, const int *releases);
/* Reports each setting or privilege that change capture lacks. */
bool server_check(Db *db, const Config *config, const Slot *slot, ProblemReport *report,
                  void *context, Error *err);
/* Whether the server's wal2json can print NaN and infinities. */
bool slot_probe_exact_numbers(Db *db, const Slot *slot, bool *exact, Error *err);

/* Tries for the lock, held until the connection ends, that makes one exporter the slot's reader. */
bool slot_try_lead(Db *db, const char *name, bool *leads, Error *err);

/* `*snapshot` lasts until the next command on `replication`. `control` finds who is in the way. */
bool slot_create(Db *replication, Db *control, const Config *config, Slot *slot, char **snapshot,
                 Error *err);
bool slot_drop(Db *db, Slot *slot, Error *err);

typedef struct {
    char *system;
    int64_t timeline;
    Lsn flushed;
} ServerIdentity;

bool server_identify(Db *replication, ServerIdentity *identity, Error *err);
/* Where the server's history left that earlier timeline, or 0 if it was never on it. */
bool server_timeline_end(Db *replication, const ServerIdentity *identity, int64_t timeline,
                         Lsn *end, Error *err);
