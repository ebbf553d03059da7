/* Writes docs/configuration.md from the option table. */
#include "common/config/values.h"

#include <inttypes.h>

static const char introduction[] =
    "# Configuration\n\n"
    "Both programs read a [libconfig](https://hyperrealm.github.io/libconfig/) file, named with\n"
    "`-c FILE` (default `redferry.conf`), and `init` writes one. One file can serve both sides: "
    "each\nprogram reads its own groups and needs none of the other's.\n\n"
    "- `${NAME}` in a string comes from the environment; `$${` stands for `${` itself.\n"
    "- Durations (`ms`, `s`, `m`, `h`, `d`, `w`) and sizes (`B`, `kB`, `MB`, `GB`, `TB`, in powers "
    "of 1024)\n  are strings: `\"90s\"`, `\"1h 30m\"`, `\"64MB\"`.\n"
    "- One string can stand for a list of one, and for a `tables` entry that has only a name.\n"
    "- The file is UTF-8, up to 4 MB, with up to 10,000 entries in a list. `@include` is not "
    "supported.\n\n"
    "`redferry-export --help-config` prints this page.\n";

static char *describe_value(const Option *option)
{
    static const char *const names[] = {
        [OPTION_STRING] = "string", [OPTION_STRINGS] = "list",      [OPTION_PAIRS] = "group",
        [OPTION_FLAG] = "boolean",  [OPTION_DURATION] = "duration", [OPTION_SIZE] = "size",
    };
    if (option->type == OPTION_INTEGER)
        return g_strdup_printf("%" PRId64 " to %" PRId64, option->min, option->max);
    if (option->choices == NULL)
        return g_strdup(names[option->type]);
    g_autofree char *choices = value_choices(option, '`');
    return g_strconcat(option->type == OPTION_CHOICES ? "list of " : "", choices, NULL);
}

static void append_option(GString *page, const Option *option)
{
    g_autofree char *value = describe_value(option);
    g_string_append_printf(page, "| `%s` | %s | ", option->key, value);
    if (option->fallback != NULL)
        g_string_append_printf(page, "`%s` ", option->fallback);
    g_string_append_printf(page, "%s| %s |\n", option->required ? "required " : "", option->help);
}

static void append_group(GString *page, const Group *group)
{
    static const char *const readers[] = {"", "the exporter", "the importer", "both programs"};
    if (group->kind == GROUP_TOP)
        g_string_append(page, "\n## Top level\n");
    else
        g_string_append_printf(page, "\n## `%s`\n\n%s Read by %s.\n", group->name, group->help,
                               readers[group->sides]);
    g_string_append_printf(page, "\n```libconfig\n%s\n```\n\n", group->example);
    g_string_append(page, "| Key | Value | Default | Meaning |\n|---|---|---|---|\n");
    for (OptionCursor cursor = {.group = group}; option_next(&cursor);)
        append_option(page, cursor.option);
}

char *config_reference(void)
{
    GString *page = g_string_new(introduction);
    for (const Group *group = config_groups; group->name != NULL; group++)
        append_group(page, group);
    return g_string_free(page, false);
}
