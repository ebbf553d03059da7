/*
 * A long read holds up any ALTER TABLE, and behind that all of the application's statements queue.
 * So a second connection now and then tries the same tables, and the read gives way if it must
 * wait.
 */
#pragma once

#include "exporter/sources/odbc/reading.h"

/* Call as a read goes on. After a failure the snapshot is gone, and every read fails until the
 * next. */
bool courtesy_check(const Reading *reading, Error *err);
/* Call once the read's call has been freed. */
void courtesy_after_read(OdbcSource *odbc);
/* Call when a snapshot has ended. */
void courtesy_reset(Courtesy *courtesy);
