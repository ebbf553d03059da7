#include "exporter/sources/source.h"

#include "common/config/checks.h"
#include "exporter/sources/odbc/odbc.h"
#include "exporter/sources/postgres/postgres.h"

Source *source_open(const Config *config, Error *err)
{
    if (g_str_has_prefix(config->source.database.url, ODBC_PREFIX))
        return odbc_source_open(config, err);
    Db *db = db_connect(&config->source.database, "source", DB_ORDINARY, err);
    return db == NULL ? NULL : postgres_source_new(config, db);
}

void source_free(Source *source)
{
    if (source != NULL)
        source->ops->free(source);
}

Mode source_mode(const Source *source, const TableRule *rule)
{
    if (rule->mode != MODE_DEFAULT)
        return rule->mode;
    return source->kind == SOURCE_POSTGRES && rule->query == NULL ? MODE_CDC : MODE_FULL;
}
