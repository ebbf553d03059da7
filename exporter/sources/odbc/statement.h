/* The driver calls that start a statement, in UTF-16 or in bytes. They block. */
#pragma once

#include "exporter/sources/odbc/link.h"

SQLRETURN statement_start(SQLHSTMT statement, const Question *question, bool wide);
/* The result's columns, laid out as SQLColumns does, and not yet sealed. */
Block *statement_columns(SQLHSTMT statement, bool wide, Error *err);
