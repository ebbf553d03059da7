/* Any database that has an ODBC driver, as a source. A build without unixODBC refuses to open it.
 */
#pragma once

#include "exporter/export.h"

Source *odbc_source_open(const Config *config, Error *err);
/* Follows the tables of mode "cdc", on SQL Server. With none it returns at once. */
bool odbc_follow(Export *export, Error *err);
/* Changes nothing, and fails as that would at a gap. The Export needs no publisher. */
bool odbc_check_continuity(Export *export, Source *source, Error *err);
