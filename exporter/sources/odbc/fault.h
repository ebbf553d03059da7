/* Turns a driver's diagnostics into errors. */
#pragma once

#include "common/base/error.h"

#include <sql.h>
#include <sqlext.h>

/* Describes the handle's last failure, with "<SQLSTATE>/<native number>" as code. Returns false. */
bool odbc_fault(SQLSMALLINT kind, SQLHANDLE handle, Error *err);
/* The same for a connection that was not made, with the fix. */
bool odbc_connection_fault(SQLHDBC connection, Error *err);
/* Whether the statement's last call left anything worse than a warning. */
bool odbc_has_error(SQLHSTMT statement);
