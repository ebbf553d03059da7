/* Lets through the staged rows and changes that lie in a scope. A Sieve belongs to one thread. */
#pragma once

#include "common/batch/step.h"
#include "exporter/changes/change.h"

typedef struct Sieve Sieve;

/* NULL for no scope. */
Sieve *sieve_new(const Shape *shape, const Scope *scope);
void sieve_free(Sieve *sieve);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sieve, sieve_free)

bool sieve_passes(Sieve *sieve, const Cell *row);
/* Cuts a change down to its part in the scope, if it has one. Its row may borrow from the sieve. */
bool sieve_narrow(Sieve *sieve, Change *change);
/* Whether a row has entered the scope without all of its cells. */
bool sieve_has_failed(const Sieve *sieve);
