#include "common/db/quote.h"

#include <string.h>

static void append_doubling(GString *sql, char quote, const char *text, bool backslashes)
{
    g_string_append_c(sql, quote);
    for (const char *c = text; *c != '\0'; c++) {
        if (*c == quote || (backslashes && *c == '\\'))
            g_string_append_c(sql, *c);
        g_string_append_c(sql, *c);
    }
    g_string_append_c(sql, quote);
}

void sql_append_name(GString *sql, const char *name)
{
    append_doubling(sql, '"', name, false);
}

void sql_append_table(GString *sql, const char *schema, const char *name)
{
    if (schema != NULL && *schema != '\0') {
        sql_append_name(sql, schema);
        g_string_append_c(sql, '.');
    }
    sql_append_name(sql, name);
}

void sql_append_literal(GString *sql, Engine engine, const char *value)
{
    if (value == NULL) {
        g_string_append(sql, "NULL");
        return;
    }
    /* A backslash always escapes on Redshift, which has no E form. */
    if (engine == ENGINE_POSTGRES && strchr(value, '\\') != NULL)
        g_string_append_c(sql, 'E');
    append_doubling(sql, '\'', value, true);
}

char *sql_name(const char *name)
{
    return sql_table(NULL, name);
}

char *sql_table(const char *schema, const char *name)
{
    GString *sql = g_string_new(NULL);
    sql_append_table(sql, schema, name);
    return g_string_free(sql, false);
}

char *sql_literal(Engine engine, const char *value)
{
    GString *sql = g_string_new(NULL);
    sql_append_literal(sql, engine, value);
    return g_string_free(sql, false);
}
