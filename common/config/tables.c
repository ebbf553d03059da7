#include "common/config/tables.h"

#include "common/base/thread.h"
#include "common/config/pattern.h"
#include "common/config/values.h"

#include <string.h>

/* Where the index keeps the entries with a wildcard; no table has this name. */
#define ANY_NAME ""

static pthread_mutex_t unions_lock = PTHREAD_MUTEX_INITIALIZER;

static bool lists(char *const *names, const char *name)
{
    return names != NULL && g_strv_contains((const char *const *)names, name);
}

/* The configuration keeps each distinct union, so that a rule can borrow it. */
static char **list_union(const Config *config, char **earlier, char **later)
{
    if (earlier == NULL || later == NULL || *later == NULL)
        return later;
    char *identity = g_strdup_printf("%p %p", (void *)earlier, (void *)later);
    LOCKED(&unions_lock);
    char **all = g_hash_table_lookup(config->unions, identity);
    if (all != NULL) {
        g_free(identity);
        return all;
    }
    size_t count = g_strv_length(earlier);
    all = g_new0(char *, count + g_strv_length(later) + 1);
    memcpy(all, earlier, count * sizeof *all);
    for (; *later != NULL; later++)
        if (!lists(all, *later))
            all[count++] = *later;
    g_hash_table_insert(config->unions, identity, all);
    return all;
}

static void refine(const Config *config, TableRule *rule, const TableEntry *entry)
{
    for (size_t i = 0; table_options[i].key != NULL; i++) {
        const Option *option = &table_options[i];
        size_t offset = option->offset - offsetof(TableEntry, rule);
        if ((entry->given >> i & 1) == 0 || offset >= sizeof *rule)
            continue;
        void *field = (char *)rule + offset;
        const void *value = (const char *)entry + option->offset;
        if (option->accumulates)
            *(char ***)field = list_union(config, *(char ***)field, *(char **const *)value);
        else
            memcpy(field, value, value_size(option));
    }
    if (entry->rule.as_name != NULL) {
        rule->as_schema = entry->rule.as_schema;
        rule->as_name = entry->rule.as_name;
    }
}

void tables_index(Config *config)
{
    for (guint place = 0; place < config->tables->len; place++) {
        const TableEntry *entry = config->tables->pdata[place];
        g_autofree char *name = g_ascii_strdown(entry->name != NULL ? entry->name : ANY_NAME, -1);
        GArray *places = g_hash_table_lookup(config->entries_by_name, name);
        if (places == NULL) {
            places = g_array_new(false, false, sizeof place);
            g_hash_table_insert(config->entries_by_name, g_steal_pointer(&name), places);
        }
        g_array_append_val(places, place);
    }
}

static int compare_places(const void *a, const void *b)
{
    return (int)*(const guint *)a - (int)*(const guint *)b;
}

/* The places of the entries that might match a table of this name, in order. */
static GArray *candidates(const Config *config, const char *name)
{
    g_autofree char *folded = g_ascii_strdown(name, -1);
    const char *keys[] = {ANY_NAME, folded};
    GArray *all = g_array_new(false, false, sizeof(guint));
    /* A configuration that code has put together has no index. */
    if (config->entries_by_name == NULL) {
        for (guint place = 0; place < config->tables->len; place++)
            g_array_append_val(all, place);
        return all;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        const GArray *places = g_hash_table_lookup(config->entries_by_name, keys[i]);
        if (places != NULL)
            g_array_append_vals(all, places->data, places->len);
    }
    g_array_sort(all, compare_places);
    return all;
}

bool config_table_rule(const Config *config, const char *default_schema, const char *schema,
                       const char *name, TableRule *rule)
{
    bool matched = false;
    *rule = (TableRule){0};
    g_autoptr(GArray) places = candidates(config, name);
    for (guint i = 0; i < places->len; i++) {
        const TableEntry *entry = config->tables->pdata[g_array_index(places, guint, i)];
        if (!table_pattern_matches(entry->pattern, default_schema, schema, name))
            continue;
        if (matched)
            refine(config, rule, entry);
        else
            *rule = entry->rule;
        matched = true;
    }
    return matched && !rule->skip;
}

static bool follows_cursor(Mode mode)
{
    return mode == MODE_TIMESTAMP || mode == MODE_VERSION;
}

static bool check_cursor_keys(const TableRule *own, Mode mode, Error *err)
{
    if (follows_cursor(mode) ||
        (own->cursor == NULL && own->lookback == 0 && own->reconcile_every == 0))
        return true;
    error_set(err, ERROR_USAGE, "cursor, lookback and reconcile_every need a cursor mode");
    return error_hint(err, "Set mode = \"timestamp\" or \"version\", or remove them.");
}

static bool check_apart(char *const *names, const char *role, char *const *excluded, Error *err)
{
    for (; names != NULL && *names != NULL; names++)
        if (lists(excluded, *names))
            return error_set(err, ERROR_USAGE, "column \"%s\" is in both %s and exclude_columns",
                             *names, role);
    return true;
}

static bool check_rule(const TableRule *rule, Error *err)
{
    if (rule->query != NULL && rule->mode == MODE_CDC) {
        error_set(err, ERROR_USAGE, "a query cannot be followed with mode \"cdc\"");
        return error_hint(err, "Use mode \"full\", \"hash\", \"timestamp\" or \"version\".");
    }
    for (char **key = rule->key; key != NULL && *key != NULL; key++)
        if (rule->columns != NULL && !lists(rule->columns, *key))
            return error_set(err, ERROR_USAGE, "key column \"%s\" is not among columns", *key);
    return check_apart(rule->key, "key", rule->exclude_columns, err);
}

static bool split(const char *text, char **schema, char **name, GPtrArray *memory, Error *err)
{
    bool parsed = table_pattern_parse(text, schema, name, err);
    value_keep(memory, *schema);
    value_keep(memory, *name);
    return parsed;
}

bool tables_finish_entry(TableDraft *draft, GPtrArray *memory, Error *err)
{
    TableEntry *entry = &draft->entry;
    TableRule *rule = &entry->rule;
    if (!split(entry->pattern, &entry->schema, &entry->name, memory, err) ||
        (draft->as != NULL && !split(draft->as, &rule->as_schema, &rule->as_name, memory, err)))
        return false;
    if (draft->as != NULL && (entry->name == NULL || rule->as_name == NULL)) {
        error_set(err, ERROR_USAGE, "\"as\" renames one table, so neither name can have a *");
        return error_hint(err, "To put every table in another schema, set target.schema.");
    }
    if (rule->query != NULL && entry->name == NULL)
        return error_set(err, ERROR_USAGE, "a query makes one table, so its name cannot have a *");
    return (rule->mode == MODE_DEFAULT || check_cursor_keys(rule, rule->mode, err)) &&
           check_apart(rule->columns, "columns", rule->exclude_columns, err) &&
           check_apart(rule->mask_columns, "mask_columns", rule->exclude_columns, err) &&
           check_rule(rule, err);
}

static bool check_entry(const Config *config, const TableEntry *entry, Error *err)
{
    char **masked = entry->rule.mask_columns;
    if (masked != NULL && *masked != NULL && config->source.mask_key == NULL) {
        error_set(err, ERROR_USAGE, "mask_columns needs source.mask_key");
        return error_hint(err, "Add mask_key = \"${MASK_KEY}\"; to source, and keep a long random "
                               "secret in that variable.");
    }
    /* An entry with nothing but a name adds no contradiction. */
    TableRule rule;
    if (entry->name == NULL || entry->given == 1 ||
        !config_table_rule(config, "public", entry->schema != NULL ? entry->schema : "public",
                           entry->name, &rule))
        return true;
    if (follows_cursor(rule.mode) && rule.cursor == NULL) {
        error_set(err, ERROR_USAGE, "table %s has a cursor mode but no cursor", entry->pattern);
        return error_hint(err, "Name the column that grows with each change, as in "
                               "cursor = \"updated_at\";");
    }
    return (rule.mode != MODE_DEFAULT || check_cursor_keys(&entry->rule, rule.mode, err)) &&
           check_rule(&rule, err);
}

bool tables_check(const Config *config, Error *err)
{
    for (guint i = 0; i < config->tables->len; i++) {
        const TableEntry *entry = config->tables->pdata[i];
        if (!check_entry(config, entry, err))
            return error_context(err, "%s", entry->place);
    }
    return true;
}
