#include "exporter/tables/entries.h"

#include "common/base/log.h"

static bool matches_any(const Source *source, const TableEntry *entry, const GPtrArray *plans)
{
    for (guint i = 0; i < plans->len; i++) {
        const SourceTable *table = ((const TablePlan *)plans->pdata[i])->table;
        if (table_pattern_matches(entry->pattern, source->default_schema, table->schema,
                                  table->name))
            return true;
    }
    return false;
}

static bool is_skipped(const Source *source, const TableEntry *entry)
{
    const char *schema = entry->schema != NULL ? entry->schema : source->default_schema;
    TableRule rule;
    return entry->rule.skip ||
           (entry->name != NULL &&
            !config_table_rule(source->config, source->default_schema, schema, entry->name, &rule));
}

static bool hides_something(const TableRule *rule)
{
    return rule->columns != NULL || rule->exclude_columns != NULL || rule->mask_columns != NULL ||
           rule->where != NULL;
}

/* A misspelt name would let the table through that it was meant to keep out. */
static void check_skip(const Source *source, const TableEntry *entry)
{
    const cJSON *table;
    cJSON_ArrayForEach (table, source->skipped)
        if (table_pattern_matches(entry->pattern, source->default_schema,
                                  json_string(table, "schema"), json_string(table, "name")))
            return;
    log_warning("%s: the source has no table %s to skip", entry->place, entry->pattern);
}

cJSON *entries_check(const Source *source, const GPtrArray *plans, const cJSON *earlier,
                     ProblemReport *report, void *context)
{
    cJSON *matched = cJSON_CreateObject();
    for (guint i = 0; i < source->config->tables->len; i++) {
        const TableEntry *entry = source->config->tables->pdata[i];
        if (entry->rule.skip && entry->name != NULL && source->kind != SOURCE_ODBC &&
            !matches_any(source, entry, plans))
            check_skip(source, entry);
        if (is_skipped(source, entry) || json_flag(matched, entry->pattern))
            continue;
        bool matches = matches_any(source, entry, plans);
        if (matches || json_flag(earlier, entry->pattern))
            json_add_flag(matched, entry->pattern, true);
        if (matches)
            continue;
        Error problem;
        error_set(&problem, ERROR_USAGE, "%s: the source has no table that matches %s",
                  entry->place, entry->pattern);
        error_hint(&problem, "Check the spelling and the database in source.url. A name with "
                             "capitals or odd characters goes in double quotes, as in SQL.");
        if (json_flag(earlier, entry->pattern) ||
            (entry->name == NULL && !hides_something(&entry->rule)))
            log_warning("%s", problem.message);
        else
            report(context, &problem);
    }
    return matched;
}
