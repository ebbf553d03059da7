/* Connects as source.url says, with the settings without which a driver would lose or hoard data.
 */
#pragma once

#include "common/config/config.h"
#include "exporter/sources/odbc/link.h"

Link *odbc_connect(const DatabaseConfig *config, Error *err);
