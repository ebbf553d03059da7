/* Takes the place of the folder odbc in a build without unixODBC. */
#include "exporter/sources/odbc/odbc.h"

Source *odbc_source_open(G_GNUC_UNUSED const Config *config, Error *err)
{
    error_set(err, ERROR_USAGE, "cannot use an odbc: source, because this build has no ODBC");
    error_hint(err, "Install unixodbc-dev, and build again with -DREDFERRY_ODBC=ON.");
    return NULL;
}

bool odbc_follow(Export *export, Error *err)
{
    return odbc_source_open(export->config, err) != NULL;
}

bool odbc_check_continuity(Export *export, G_GNUC_UNUSED Source *source, Error *err)
{
    return odbc_follow(export, err);
}
