/* Takes up the requests in the store, and keeps the rounds of copies that they open (export.h). */
#pragma once

#include "exporter/export.h"

/* An error with this code asks for a new session, and is no fault. */
#define NEW_SESSION "new session"

Rounds *rounds_new(const Export *export);
void rounds_free(Rounds *rounds);

/* Publishes what the waiting requests ask for, and then removes them. */
bool rounds_take_requests(Rounds *rounds, Error *err);
/* Fails with the code above. */
bool ask_for_new_session(Error *err);
