#include "tests/unit/unit.h"

#include "common/config/pattern.h"

TEST(patterns_match_as_sql_names_do)
{
    static const struct {
        const char *pattern, *schema, *name;
        bool matches;
    } rows[] = {
        {"public.*", "public", "orders", true},
        {"public.*", "public2", "orders", false},
        {"orders", "public", "orders", true},
        {"orders", "other", "orders", false},
        {"*", "other", "orders", false},
        {"*.*", "other", "a.b", true},
        {" Public . ORDERS ", "public", "orders", true},
        {"dbo.Orders", "dbo", "Orders", true},
        {"orders", "public", "Orders", false},
        {"\"Orders\"", "public", "orders", false},
        {"\"My Schema\".log_*", "My Schema", "log_2024", true},
        {"\"a.b\".\"c\"\"d\"", "a.b", "c\"d", true},
        {"\"*\"", "public", "orders", false},
        {"\"*\"", "public", "*", true},
        {"a_c", "public", "abc", false},
        {"*a*b", "public", "aXbYab", true},
        {"*a*b", "public", "aXbYa", false},
        {"größe*", "public", "größe", true},
        {"\"open", "public", "open", false},
    };
    EACH (row, rows)
        CHECK(table_pattern_matches(row->pattern, "public", row->schema, row->name) == row->matches,
              row->pattern);
}

TEST(malformed_names_are_refused)
{
    g_autofree char *endless = g_strnfill(600, 'x');
    const char *const texts[] = {"", ".", "a.", ".a", "a.b.c", "\"a", "\"\"", endless};
    EACH (text, texts) {
        Error err = {0};
        char *schema = NULL;
        char *name = NULL;
        CHECK(!table_pattern_parse(*text, &schema, &name, &err), *text);
        assert_says(&err, "is not a table name", *text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patterns_match_as_sql_names_do),
        cmocka_unit_test(malformed_names_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
