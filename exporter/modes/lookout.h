/*
 * Lends a connection on which tables can be read in a source's snapshot. Where the source can be
 * joined, that is a second one, whose failures spare the snapshot and which gives way to others.
 */
#pragma once

#include "exporter/sources/source.h"

typedef struct Lookout Lookout;

/* Borrows a source that has begun its snapshot, until lookout_free. */
Lookout *lookout_new(Source *source);
void lookout_free(Lookout *lookout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lookout, lookout_free)

Source *lookout_reader(Lookout *lookout, Error *err);
/* Call after a read has failed. Returns whether the snapshot can still be read. */
bool lookout_recover(Lookout *lookout);
