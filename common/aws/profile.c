#include "common/aws/profile.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

typedef struct {
    const char *wanted;
    GHashTable *settings;
    bool inside;
    char *parent; /* the last key that had no value; deeper lines belong to it */
    size_t parent_indent;
} SectionReader;

const char *aws_variable(const char *name)
{
    const char *value = name == NULL ? NULL : g_getenv(name);
    return value != NULL && *value != '\0' ? value : NULL;
}

const char *aws_profile_name(void)
{
    const char *name = aws_variable("AWS_PROFILE");
    return name != NULL ? name : "default";
}

/* Compares word by word, as `[ profile "a b" ]` names the same section as `[profile a b]`. */
static bool names_section(const char *title, const char *wanted)
{
    g_auto(GStrv) words = NULL;
    if (!g_shell_parse_argv(title, NULL, &words, NULL))
        return false;
    g_autofree char *name = g_strjoinv(" ", words);
    return strcmp(name, wanted) == 0;
}

static void read_setting(SectionReader *reader, char *line, char *equals, size_t indent)
{
    *equals = '\0';
    g_autofree char *key = g_ascii_strdown(g_strchomp(line), -1);
    const char *value = g_strchug(equals + 1);
    if (reader->parent != NULL && indent > reader->parent_indent) {
        g_hash_table_insert(reader->settings, g_strconcat(reader->parent, ".", key, NULL),
                            g_strdup(value));
        return;
    }
    g_clear_pointer(&reader->parent, g_free);
    reader->parent_indent = indent;
    if (*value == '\0')
        reader->parent = g_steal_pointer(&key);
    else
        g_hash_table_insert(reader->settings, g_steal_pointer(&key), g_strdup(value));
}

static void read_line(SectionReader *reader, char *line)
{
    if (g_str_has_prefix(line, BYTE_ORDER_MARK))
        line += strlen(BYTE_ORDER_MARK);
    size_t indent = strspn(line, " \t");
    line = g_strchomp(line + indent);
    if (*line == '[') {
        line[strcspn(line, "]")] = '\0';
        reader->inside = names_section(line + 1, reader->wanted);
        g_clear_pointer(&reader->parent, g_free);
    } else if (reader->inside && *line != '#' && *line != ';' && strchr(line, '=') != NULL) {
        read_setting(reader, line, strchr(line, '='), indent);
    }
}

static char *file_path(const char *variable, const char *name)
{
    const char *path = aws_variable(variable);
    if (path == NULL)
        return g_build_filename(g_get_home_dir(), ".aws", name, NULL);
    return g_str_has_prefix(path, "~/") ? g_build_filename(g_get_home_dir(), path + 2, NULL)
                                        : g_strdup(path);
}

static bool read_section(const char *variable, const char *name, const char *section,
                         GHashTable *settings, Error *err)
{
    g_autofree char *path = file_path(variable, name);
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        /* A service's home is often closed to it; only a file that was asked for must open. */
        return errno == ENOENT || aws_variable(variable) == NULL ||
               error_set(err, ERROR_USAGE, "cannot read %s, which %s names: %m", path, variable);
    }
    SectionReader reader = {.wanted = section, .settings = settings};
    char *line = NULL;
    size_t capacity = 0;
    ssize_t size = 0;
    while ((size = getline(&line, &capacity, file)) > 0 && strlen(line) == (size_t)size)
        read_line(&reader, line);
    free(line);
    g_free(reader.parent);
    (void)fclose(file);
    if (size <= 0)
        return true;
    error_set(err, ERROR_USAGE, "cannot read %s: it is not UTF-8 text", path);
    return error_hint(err, "If it was saved as UTF-16, save it again as UTF-8.");
}

static bool read_config_section(const char *kind, const char *name, GHashTable *settings,
                                Error *err)
{
    g_autofree char *section = g_strconcat(kind, name, NULL);
    return read_section("AWS_CONFIG_FILE", "config", section, settings, err);
}

GHashTable *aws_profile_read(const char *name, Error *err)
{
    g_autoptr(GHashTable) settings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (strcmp(name, "default") == 0 && !read_config_section("", name, settings, err))
        return NULL;
    if (!read_config_section("profile ", name, settings, err) ||
        !read_section("AWS_SHARED_CREDENTIALS_FILE", "credentials", name, settings, err))
        return NULL;
    g_autofree char *services = g_strdup(g_hash_table_lookup(settings, "services"));
    if (services != NULL && !read_config_section("services ", services, settings, err))
        return NULL;
    return g_steal_pointer(&settings);
}

char *aws_setting(const char *variable, const char *key)
{
    if (aws_variable(variable) != NULL)
        return g_strdup(aws_variable(variable));
    Error unreadable; /* the search for credentials reports it */
    g_autoptr(GHashTable) profile = aws_profile_read(aws_profile_name(), &unreadable);
    return profile == NULL ? NULL : g_strdup(g_hash_table_lookup(profile, key));
}

char *aws_configured_endpoint(const char *service)
{
    g_autofree char *ignore =
        aws_setting("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "ignore_configured_endpoint_urls");
    if (ignore != NULL && g_ascii_strcasecmp(ignore, "true") == 0)
        return NULL;
    g_autofree char *id = g_strdelimit(g_strdup(service), "-", '_');
    g_autofree char *upper = g_ascii_strup(id, -1);
    g_autofree char *variable = g_strconcat("AWS_ENDPOINT_URL_", upper, NULL);
    if (aws_variable(variable) != NULL)
        return g_strdup(aws_variable(variable));
    g_autofree char *key = g_strconcat(id, ".endpoint_url", NULL);
    char *endpoint = aws_setting("AWS_ENDPOINT_URL", key);
    return endpoint != NULL ? endpoint : aws_setting(NULL, "endpoint_url");
}
