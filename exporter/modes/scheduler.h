/* Runs the tables whose mode is not "cdc": each when it is due or, with --once, all of them. */
#pragma once

#include "exporter/export.h"

/*
 * Borrows the source, on which before_sql has just run. With --once it returns when its last batch
 * is published, and the caller runs after_sql; a daemon runs both hooks around each later run.
 */
bool scheduler_run(Export *export, Source *source, Error *err);
