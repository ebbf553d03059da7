#include "exporter/sources/source.h"

#include "common/config/checks.h"
#include "exporter/sources/odbc/odbc.h"
#include "exporter/sources/postgres/postgres.h"
#include "exporter/sources/redshift/redshift.h"

Source *source_open(const Config *config, Error *err)
{
    if (g_str_has_prefix(config->source.database.url, ODBC_PREFIX))
        return odbc_source_open(config, err);
    Db *db = db_connect(&config->source.database, "source", DB_ORDINARY, err);
    if (db == NULL)
        return NULL;
    return db->engine == ENGINE_REDSHIFT ? redshift_source_new(config, db, err)
                                         : postgres_source_new(config, db);
}

void source_free(Source *source)
{
    if (source == NULL)
        return;
    cJSON_Delete(source->skipped);
    source->ops->free(source);
}

Mode source_mode(const Source *source, const TableRule *rule)
{
    if (rule->mode != MODE_DEFAULT)
        return rule->mode;
    return source->kind == SOURCE_POSTGRES && rule->query == NULL ? MODE_CDC : MODE_FULL;
}

bool source_names_exactly(const Source *source, const char *schema, const char *name)
{
    const GPtrArray *entries = source->config->tables;
    for (guint i = 0; i < entries->len; i++) {
        const TableEntry *entry = entries->pdata[i];
        if (entry->name != NULL &&
            table_pattern_matches(entry->pattern, source->default_schema, schema, name))
            return true;
    }
    return false;
}

bool source_selects(Source *source, uint32_t id, const char *schema, const char *name,
                    TableRule *rule)
{
    bool selected = config_table_rule(source->config, source->default_schema, schema, name, rule);
    g_autofree char *key = g_strdup_printf("%u", id);
    cJSON_DeleteItemFromObjectCaseSensitive(source->skipped, key);
    if (!rule->skip || !source_names_exactly(source, schema, name))
        return selected;
    if (source->skipped == NULL)
        source->skipped = cJSON_CreateObject();
    cJSON *table = cJSON_AddObjectToObject(source->skipped, key);
    json_add_string(table, "schema", schema);
    json_add_string(table, "name", name);
    return selected;
}
