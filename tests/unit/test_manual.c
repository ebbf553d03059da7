/* The manual's configurations, checked by the reader itself so that no address in them is used. */
#include "tests/unit/unit.h"

#include <glob.h>

static char *read_page(const char *path)
{
    char *text = NULL;
    CHECK(g_file_get_contents(path, &text, NULL, NULL), path);
    return text;
}

static bool has(const char *text, const char *pattern)
{
    return g_regex_match_simple(pattern, text, G_REGEX_MULTILINE, 0);
}

TEST(the_reference_is_current)
{
    g_autofree char *page = read_page("docs/configuration.md");
    g_autofree char *reference = config_reference();
    if (strcmp(page, reference) != 0)
        fail_msg("run: build/bin/redferry-export --help-config > docs/configuration.md");
}

/* A page may show only the groups, or the `tables` entries, that it is about. */
static char *completed(const char *shown)
{
    static const char *const needed[][2] = {
        {"^\\s*pipeline *=", "pipeline = \"shop\";"},
        {"^\\s*store *=", "store = { url = \"store\"; };"},
        {"^\\s*source *=", "source = { url = \"host=db\"; mask_key = \"a long secret\"; };"},
        {"^\\s*tables *=", "tables = \"*\";"},
        {"^\\s*target *=", "target = { url = \"host=wh\"; name = \"eu\"; };"},
    };
    GString *text = g_string_new(NULL);
    g_string_printf(text, has(shown, "\\A\\s*(#.*\\s+)*\\{") ? "tables = (%s);\n" : "%s", shown);
    EACH (group, needed)
        if (!has(text->str, (*group)[0]))
            g_string_append_printf(text, "%s\n", (*group)[1]);
    g_autoptr(GRegex) variable = g_regex_new("\\$\\{\\w+\\}", 0, 0, NULL);
    g_autofree char *whole = g_string_free(text, false);
    return g_regex_replace_literal(variable, whole, -1, 0, "application_name=x", 0, NULL);
}

static unsigned check_configurations(const char *path)
{
    g_autofree char *page = read_page(path);
    g_auto(GStrv) parts = g_strsplit(page, "```", 0);
    unsigned count = 0;
    for (char **part = parts; part[0] != NULL && part[1] != NULL; part += 2) {
        if (!has(part[1], "\\A(libconfig|conf)?\n\\s*(#.*\\s+)*(\\{ *)?[a-z_]+ += "))
            continue;
        g_autofree char *text = completed(strchr(part[1], '\n'));
        for (Side side = SIDE_EXPORT; side <= SIDE_IMPORT; side++) {
            Error err = {0};
            g_autoptr(Config) config = config_of(text, side, &err);
            if (config == NULL)
                fail_msg("%s shows a configuration that is refused: %s\n%s", path, err.message,
                         text);
        }
        count++;
    }
    return count;
}

TEST(every_configuration_shown_is_valid)
{
    glob_t pages;
    assert_int_equal(glob("{*.md,docs/*.md}", GLOB_BRACE, NULL, &pages), 0);
    unsigned count = 0;
    for (size_t i = 0; i < pages.gl_pathc; i++)
        count += check_configurations(pages.gl_pathv[i]);
    globfree(&pages);
    assert_true(count >= 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_reference_is_current),
        cmocka_unit_test(every_configuration_shown_is_valid),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
