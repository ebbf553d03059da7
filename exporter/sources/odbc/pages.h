/*
 * MariaDB's driver holds a whole result in memory, so a table is read in pages along its primary
 * key. Each page is asked for while the one before it is being staged.
 */
#pragma once

#include "exporter/sources/odbc/reading.h"

bool pages_possible(const SourceTable *table);
bool pages_read(Reading *reading, Sink *sink, Error *err);

/* A string in hex, which means the same under every sql_mode. */
void mariadb_append_text(GString *sql, Cell text);
