/* Any database that has an ODBC driver, as a source. A build without unixODBC refuses to open it.
 */
#pragma once

#include "exporter/sources/source.h"

Source *odbc_source_open(const Config *config, Error *err);
