/* The input is a pattern, and on a second line a table's name. */
#include "tests/fuzz/fuzz.h"

#include "common/config/pattern.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    g_autofree char *text = g_strndup(data, size);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 2);
    if (lines[0] == NULL)
        return 0;
    if (lines[1] != NULL)
        table_pattern_matches(lines[0], "public", "public", lines[1]);

    g_autofree char *schema = NULL;
    g_autofree char *name = NULL;
    Error err;
    if (table_pattern_parse(lines[0], &schema, &name, &err) && name != NULL)
        g_assert(table_pattern_matches(lines[0], "public", schema ? schema : "public", name));
    return 0;
}
