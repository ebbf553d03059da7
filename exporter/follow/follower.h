/* Follows the tables of mode "cdc" on PostgreSQL: slot, publication, copies and the stream. */
#pragma once

#include "exporter/tables/entries.h"

#define FOLLOWER_SECTION "cdc"

typedef struct Follower Follower;

/*
 * Connects, waits until no other exporter leads the pipeline, and reads the slot. The origin is
 * read after this, so that a slot which is ahead of it always means a gap.
 */
Follower *follower_claim(const Config *config, bool once, Error *err);
void follower_free(Follower *follower);

/* Resumes from the origin or, the first time, checks everything and then sets up. */
bool follower_prepare(Follower *follower, Export *export, Error *err);
bool follower_run(Follower *follower, Error *err);
/* For a daemon with no such table yet: asks for a new session when one appears. */
bool follower_await_tables(Export *export, Error *err);
