/* Walks a configuration file against the option table. */
#include "common/config/config.h"

#include "common/base/nearest.h"
#include "common/config/checks.h"
#include "common/config/syntax.h"
#include "common/config/tables.h"
#include "common/config/values.h"

#include <string.h>

#define MOST_ENTRIES 10000

static const Group *find_group(const char *name)
{
    for (const Group *group = config_groups; group->name != NULL; group++)
        if (strcmp(group->name, name) == 0)
            return group;
    return NULL;
}

static bool find_option(OptionCursor *cursor, const char *key)
{
    while (option_next(cursor))
        if (strcmp(cursor->option->key, key) == 0)
            return true;
    return false;
}

static bool at_setting(const Config *config, const config_setting_t *setting, Error *err)
{
    return error_context(err, "%s:%u", config->path, config_setting_source_line(setting));
}

static bool unknown_key(const Group *group, const char *key, Error *err)
{
    Nearest nearest = {.typed = key};
    for (OptionCursor cursor = {.group = group}; option_next(&cursor);)
        nearest_offer(&nearest, cursor.option->key);
    const Group *home = NULL;
    for (const Group *other = config_groups; other->name != NULL; other++) {
        if (group->kind == GROUP_TOP && other != group)
            nearest_offer(&nearest, other->name);
        if (home == NULL && find_option(&(OptionCursor){.group = other}, key))
            home = other;
    }
    error_set(err, ERROR_USAGE, "unknown key \"%s%s%.80s\"; the nearest known key is \"%s\"",
              group->name, group->kind == GROUP_TOP ? "" : ".", key, nearest.best);
    if (find_group(key) != NULL || (home != NULL && home->kind == GROUP_TOP))
        return error_hint(err, "\"%s\" belongs at the top level.", key);
    if (home != NULL)
        return error_hint(err, "\"%s\" is a key of %s.", key, home->name);
    return g_str_has_prefix(key, "pass") &&
           error_hint(err, "A password comes from the url, PGPASSWORD, ~/.pgpass or "
                           "password_command.");
}

static bool missing(const Group *group, const char *what, Error *err)
{
    error_set(err, ERROR_USAGE, "%s is missing", what);
    return error_hint(err, "For example: %s", group->example);
}

static bool read_option(Config *config, const Group *group, const config_setting_t *setting,
                        void *record, Error *err)
{
    const char *key = config_setting_name(setting);
    OptionCursor cursor = {.group = group};
    if (!find_option(&cursor, key))
        return unknown_key(group, key, err);
    if (group->kind == GROUP_TABLES)
        ((TableEntry *)record)->given |= UINT64_C(1) << (cursor.option - table_options);
    if (value_read(cursor.option, setting, (char *)record + cursor.offset, config->memory, err))
        return true;
    g_autofree char *prefix = g_strconcat(group->name, group->kind == GROUP_TOP ? "" : ".", NULL);
    return check_failed(err, prefix, key);
}

static void set_defaults(Config *config, const Group *group, void *record)
{
    for (OptionCursor cursor = {.group = group}; option_next(&cursor);)
        value_set_default(cursor.option, (char *)record + cursor.offset, config->memory);
}

static bool wrong_form(const Config *config, const Group *group, const config_setting_t *setting,
                       Error *err)
{
    error_set(err, ERROR_USAGE, "%s must be %s", group->name,
              group->kind == GROUP_PLAIN ? "a group in { }" : "a list in ( ) of groups in { }");
    error_hint(err, "For example: %s", group->example);
    return at_setting(config, setting, err);
}

static bool read_record(Config *config, const Group *group, const config_setting_t *settings,
                        void *record, Error *err)
{
    if (!config_setting_is_group(settings))
        return wrong_form(config, group, settings, err);
    for (int i = 0; i < config_setting_length(settings); i++) {
        const config_setting_t *setting = config_setting_get_elem(settings, (unsigned)i);
        if (!read_option(config, group, setting, record, err))
            return at_setting(config, setting, err);
    }
    for (OptionCursor cursor = {.group = group}; option_next(&cursor);) {
        const char *key = cursor.option->key;
        if (cursor.option->required && config_setting_get_member(settings, key) == NULL) {
            g_autofree char *path = g_strconcat(group->name, ".", key, NULL);
            missing(group, path, err);
            return at_setting(config, settings, err);
        }
    }
    return true;
}

static bool read_table(Config *config, const Group *group, const config_setting_t *setting,
                       Error *err)
{
    TableDraft *draft = value_keep(config->memory, g_new0(TableDraft, 1));
    draft->entry.place =
        value_keep(config->memory,
                   g_strdup_printf("%s:%u", config->path, config_setting_source_line(setting)));
    g_ptr_array_add(config->tables, &draft->entry);
    set_defaults(config, group, draft);
    if (config_setting_type(setting) == CONFIG_TYPE_STRING) {
        draft->entry.given = 1;
        if (!value_read(&table_options[0], setting, &draft->entry.pattern, config->memory, err))
            return error_context(err, "%s: an entry of tables", draft->entry.place);
    } else if (!read_record(config, group, setting, draft, err)) {
        return false;
    }
    return tables_finish_entry(draft, config->memory, err) || at_setting(config, setting, err);
}

static bool has_consumer(const Config *config, const char *name)
{
    for (guint i = 0; i < config->consumers->len; i++)
        if (g_strcmp0(((ConsumerConfig *)config->consumers->pdata[i])->name, name) == 0)
            return true;
    return false;
}

static bool read_consumer(Config *config, const Group *group, const config_setting_t *setting,
                          Error *err)
{
    ConsumerConfig *consumer = value_keep(config->memory, g_new0(ConsumerConfig, 1));
    if (!read_record(config, group, setting, consumer, err))
        return false;
    if (has_consumer(config, consumer->name)) {
        error_set(err, ERROR_USAGE, "two consumers are named \"%s\"", consumer->name);
        return at_setting(config, setting, err);
    }
    g_ptr_array_add(config->consumers, consumer);
    return true;
}

static bool read_group(Config *config, const Group *group, const config_setting_t *setting,
                       Error *err)
{
    if (group->kind == GROUP_PLAIN)
        return read_record(config, group, setting, config, err);
    bool is_sequence = config_setting_is_list(setting) || config_setting_is_array(setting);
    if (!is_sequence && config_setting_type(setting) == CONFIG_TYPE_STRING &&
        group->kind == GROUP_TABLES)
        return read_table(config, group, setting, err);
    if (!is_sequence)
        return wrong_form(config, group, setting, err);
    if (config_setting_length(setting) > MOST_ENTRIES) {
        error_set(err, ERROR_USAGE, "%s has more than %d entries", group->name, MOST_ENTRIES);
        return at_setting(config, setting, err);
    }
    for (int i = 0; i < config_setting_length(setting); i++) {
        const config_setting_t *item = config_setting_get_elem(setting, (unsigned)i);
        if (!(group->kind == GROUP_TABLES ? read_table : read_consumer)(config, group, item, err))
            return false;
    }
    return true;
}

static bool read_top(Config *config, Side side, const config_setting_t *top, Error *err)
{
    for (const Group *group = config_groups; group->name != NULL; group++)
        if (group->kind == GROUP_PLAIN && (group->sides & side) != 0)
            set_defaults(config, group, config);
    for (int i = 0; i < config_setting_length(top); i++) {
        const config_setting_t *setting = config_setting_get_elem(top, (unsigned)i);
        const Group *group = find_group(config_setting_name(setting));
        if (group == NULL && !read_option(config, config_groups, setting, config, err))
            return at_setting(config, setting, err);
        if (group != NULL && (group->sides & side) != 0 && !read_group(config, group, setting, err))
            return false;
    }
    return true;
}

static bool require(const char *group, bool present, Error *err)
{
    return present || missing(find_group(group), *group == '\0' ? "pipeline" : group, err);
}

static bool check_import(const Config *config, Error *err)
{
    if (!require("target", config->target.database.url != NULL, err))
        return false;
    if (g_str_has_prefix(config->target.database.url, ODBC_PREFIX))
        return error_set(err, ERROR_USAGE,
                         "target.url cannot be an ODBC string; only a source can");
    if (config->consumers->len == 0 || has_consumer(config, config->target.name))
        return true;
    error_set(err, ERROR_USAGE, "target.name must say which of the consumers this importer is");
    return error_hint(err, "For example, add name = \"%s\"; to target.",
                      ((ConsumerConfig *)config->consumers->pdata[0])->name);
}

static bool check_whole(const Config *config, Side side, bool needs_pipeline, Error *err)
{
    if ((needs_pipeline || config->store.url != NULL) &&
        !(require("", config->pipeline != NULL, err) &&
          require("store", config->store.url != NULL, err)))
        return false;
    if (side == SIDE_IMPORT)
        return check_import(config, err);
    return require("source", config->source.database.url != NULL, err) &&
           require("tables", config->tables->len > 0, err);
}

/* Both programs must find the same directory, wherever each was started. */
static void anchor_store(Config *config)
{
    const char *url = config->store.url;
    if (url == NULL || g_uri_peek_scheme(url) != NULL || strchr("/~", *url) != NULL)
        return;
    g_autofree char *file = g_canonicalize_filename(config->path, NULL);
    g_autofree char *folder = g_path_get_dirname(file);
    config->store.url = value_keep(config->memory, g_canonicalize_filename(url, folder));
}

static void fold_start(char *start)
{
    for (char *c = start; start != NULL && strpbrk(start, G_CSET_DIGITS "/") == NULL && *c; c++)
        *c = g_ascii_tolower(*c);
}

static Config *load(const char *path, Side side, bool needs_pipeline, Error *err)
{
    g_autoptr(Config) config = g_new0(Config, 1);
    config->memory = g_ptr_array_new_with_free_func(g_free);
    config->unions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    config->entries_by_name =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    config->consumers = g_ptr_array_new();
    config->tables = g_ptr_array_new();
    config->path = value_keep(config->memory, g_strdup(path));

    g_auto(config_t) tree = {0};
    if (!syntax_read(path, &tree, err) || !read_top(config, side, config_root_setting(&tree), err))
        return NULL;
    if (!check_whole(config, side, needs_pipeline, err)) {
        error_context(err, "%s", path);
        return NULL;
    }
    anchor_store(config);
    fold_start(config->source.start);
    tables_index(config);
    return tables_check(config, err) ? g_steal_pointer(&config) : NULL;
}

Config *config_load(const char *path, Side side, Error *err)
{
    return load(path, side, true, err);
}

Config *config_load_without_pipeline(const char *path, Side side, Error *err)
{
    return load(path, side, false, err);
}

void config_free(Config *config)
{
    if (config == NULL)
        return;
    g_ptr_array_unref(config->tables);
    g_ptr_array_unref(config->consumers);
    g_hash_table_unref(config->entries_by_name);
    g_hash_table_unref(config->unions);
    g_ptr_array_unref(config->memory);
    g_free(config);
}
