#include "exporter/tables/privacy.h"

#include "common/base/thread.h"

#include <string.h>

#define SECTION "hidden"
#define SKIPPED "skipped "
#define KEY_PRINT_BYTES 8

struct Privacy {
    const Export *export;
    char key_print[2 * KEY_PRINT_BYTES + 1];
    pthread_mutex_t lock;
    cJSON *tables; /* by source id, which lasts through a rename, or else by label */
};

Privacy *privacy_new(const Export *export)
{
    Privacy *privacy = g_new0(Privacy, 1);
    privacy->export = export;
    pthread_mutex_init(&privacy->lock, NULL);
    const cJSON *stored = json_get(export->origin->state, SECTION);
    privacy->tables = stored != NULL ? cJSON_Duplicate(stored, true) : cJSON_CreateObject();
    const char *key = export->config->source.mask_key;
    if (key != NULL) {
        /* No text value holds a NUL, so this is the mask of none. */
        static const char purpose[] = "\0which key";
        uint8_t mac[SHA256_SIZE];
        hmac_sha256(key, strlen(key), purpose, sizeof purpose, mac);
        hex_encode(mac, KEY_PRINT_BYTES, privacy->key_print);
    }
    return privacy;
}

void privacy_free(Privacy *privacy)
{
    if (privacy == NULL)
        return;
    cJSON_Delete(privacy->tables);
    g_free(privacy);
}

/* Whoever has since changed the rule for the old names has decided to show the column. */
static bool check_renames(const Source *source, const TablePlan *plan, const cJSON *memory,
                          Error *err)
{
    const char *schema = json_string(memory, "schema"), *name = json_string(memory, "name");
    TableRule old_rule;
    if (schema == NULL || name == NULL ||
        !config_table_rule(source->config, source->default_schema, schema, name, &old_rule))
        return true;
    const cJSON *hidden;
    cJSON_ArrayForEach (hidden, json_get(memory, "columns")) {
        const SourceColumn *now = source_table_column_numbered(plan->table, hidden->valueint);
        if (hidden->valueint == 0 || now == NULL ||
            rule_exposure(&plan->table->rule, now->column.name) <=
                rule_exposure(&old_rule, hidden->string))
            continue;
        error_set(err, ERROR_USAGE,
                  "cannot export table %s: column \"%s\" was hidden as \"%s\" of %s.%s, and a "
                  "rename would reveal it",
                  plan->source_label, now->column.name, hidden->string, schema, name);
        return error_hint(err, "Hide it under the new names, in columns, exclude_columns or "
                               "mask_columns.");
    }
    return true;
}

/* An entry for the new name, or none for the old one, is a decision to export it. */
static bool check_skipped(const Source *source, const TablePlan *plan, const cJSON *memory,
                          Error *err)
{
    const char *schema = json_string(memory, "schema"), *name = json_string(memory, "name");
    TableRule old_rule;
    if (schema == NULL || name == NULL ||
        source_names_exactly(source, plan->table->schema, plan->table->name))
        return true;
    config_table_rule(source->config, source->default_schema, schema, name, &old_rule);
    if (!old_rule.skip)
        return true;
    g_autofree char *old = table_label(schema, name);
    error_set(err, ERROR_USAGE,
              "cannot export table %s: it was skipped as %s, and a rename would reveal it",
              plan->source_label, old);
    return error_hint(err,
                      "Give the new name an entry under tables, with skip = true to keep it out.");
}

static bool check_key(const Privacy *privacy, const TablePlan *plan, const cJSON *memory,
                      Error *err)
{
    const char *print = json_string(memory, "key");
    if (!plan->any_masked || print == NULL || strcmp(print, privacy->key_print) == 0 ||
        rounds_want_copy(privacy->export->rounds, plan, json_int(memory, "round", 0)))
        return true;
    error_set(err, ERROR_USAGE,
              "cannot export table %s: source.mask_key is not the key that masked its earlier rows",
              plan->source_label);
    return error_hint(err,
                      "Put the earlier key back or, to mask every row anew, run: "
                      "redferry-export resync %s",
                      plan->source_label);
}

static cJSON *remember(const Privacy *privacy, const TablePlan *plan)
{
    const SourceTable *table = plan->table;
    cJSON *memory = cJSON_CreateObject();
    json_add_string(memory, "schema", table->schema);
    json_add_string(memory, "name", table->name);
    if (plan->any_masked) {
        json_add_string(memory, "key", privacy->key_print);
        json_add_int(memory, "round", rounds_current(privacy->export->rounds));
    }
    cJSON *columns = cJSON_AddObjectToObject(memory, "columns");
    for (const SourceColumn *c = table->columns; c < table->columns + table->column_count; c++)
        if (rule_exposure(&table->rule, c->column.name) != EXPOSURE_PLAIN)
            json_add_int(columns, c->column.name, c->number);
    return memory;
}

/* Takes the memory; NULL forgets. Like the next, returns whether anything changed. */
static bool keep(Privacy *privacy, const char *key, cJSON *taken)
{
    g_autoptr(cJSON) memory = taken;
    const cJSON *earlier = json_get(privacy->tables, key);
    if (memory == earlier || cJSON_Compare(memory, earlier, true))
        return false;
    cJSON_DeleteItemFromObjectCaseSensitive(privacy->tables, key);
    if (memory != NULL)
        cJSON_AddItemToObject(privacy->tables, key, g_steal_pointer(&memory));
    return true;
}

static bool guard(Privacy *privacy, const Source *source, TablePlan *plan)
{
    g_autofree char *id = plan->table->id != 0 ? g_strdup_printf("%u", plan->table->id)
                                               : g_strdup(plan->source_label);
    const cJSON *earlier = json_get(privacy->tables, id);
    g_autofree char *skipped = g_strconcat(SKIPPED, id, NULL);
    Error problem;
    if (!check_skipped(source, plan, json_get(privacy->tables, skipped), &problem) ||
        (earlier != NULL && (!check_renames(source, plan, earlier, &problem) ||
                             !check_key(privacy, plan, earlier, &problem)))) {
        *plan_refuse(plan) = problem;
        return false;
    }
    bool changed = keep(privacy, skipped, NULL);
    return keep(privacy, id, plan->any_hidden ? remember(privacy, plan) : NULL) || changed;
}

void privacy_guard(Privacy *privacy, const Source *source, GPtrArray *plans)
{
    LOCKED(&privacy->lock);
    bool changed = false;
    const cJSON *skipped;
    cJSON_ArrayForEach (skipped, source->skipped) {
        g_autofree char *key = g_strconcat(SKIPPED, skipped->string, NULL);
        changed |= keep(privacy, key, cJSON_Duplicate(skipped, true));
    }
    for (guint i = 0; i < plans->len; i++) {
        TablePlan *plan = plans->pdata[i];
        if (plan->problem == NULL)
            changed |= guard(privacy, source, plan);
    }
    if (changed && privacy->export->publisher != NULL)
        publisher_note(privacy->export->publisher, SECTION, cJSON_Duplicate(privacy->tables, true));
}
