#include "tests/unit/unit.h"

#include "common/batch/fit.h"

TEST(each_type_has_a_home_on_both_targets)
{
    static const struct {
        const char *source, *postgres, *redshift;
    } rows[] = {
        {"INT8", "bigint", "bigint"},
        {"character varying(60)", "varchar(60)", "varchar(240)"},
        {"character varying(10485760)", "varchar(10485760)", "varchar(65535)"},
        {"character(3)", "char(3)", "varchar(12)"},
        {"text", "text", "varchar(65535)"},
        {"numeric(12, 5)", "numeric(12,5)", "numeric(12,5)"},
        {"numeric(19,0)", "numeric(19,0)", "numeric(20,0)"},
        {"numeric(2,-3)", "numeric(2,-3)", "numeric(5,0)"},
        {"numeric(2,4)", "numeric(2,4)", "numeric(4,4)"},
        {"numeric(39,0)", "numeric(39,0)", "varchar(65535)"},
        {"numeric", "numeric", "varchar(65535)"},
        {"timestamp(3) with time zone", "timestamptz(3)", "timestamptz"},
        {"uuid", "uuid", "varchar(36)"},
        {"jsonb", "jsonb", "super"},
        {"super", "jsonb", "super"},
        {"bytea", "bytea", "varbyte(16777216)"},
        {"integer[][]", "integer[]", "varchar(65535)"},
    };
    EACH (row, rows) {
        Type type;
        CHECK(type_parse(row->source, &type), row->source);
        assert_text(type_for_postgres(&type), row->postgres);
        Type on_redshift = type_on_redshift(&type);
        assert_text(type_text(&on_redshift), row->redshift);
        g_autofree char *text = type_text(&type);
        Type again = type_named(text);
        CHECK(type_equal(&type, &again), row->source);
    }
}

TEST(no_sql_travels_in_a_type)
{
    static const char *const texts[] = {"",
                                        "text; DROP TABLE t",
                                        "int DEFAULT f()",
                                        "varchar(1) NOT NULL",
                                        "varchar(1",
                                        "varchar(-1)",
                                        "varchar(1,2)",
                                        "varchar(1+1)",
                                        "int|int4",
                                        "my_enum",
                                        "varchar(99999999999)"};
    Type type;
    EACH (text, texts)
        CHECK(!type_parse(*text, &type), *text);
}

TEST(a_type_widens_only_if_no_value_changes)
{
    static const struct {
        const char *from, *to;
        bool widens;
    } rows[] = {
        {"int2", "int8", true},
        {"int8", "int4", false},
        {"varchar(5)", "text", true},
        {"text", "varchar(5)", false},
        {"char(5)", "char(6)", false},
        {"real", "float8", false},
        {"numeric(5,2)", "numeric(9,2)", true},
        {"numeric(5,2)", "numeric(9,3)", false},
        {"timestamp(3)", "timestamp", true},
        {"timestamp", "timestamptz", false},
        {"int", "int[]", false},
    };
    EACH (row, rows) {
        Type from = type_named(row->from);
        Type to = type_named(row->to);
        CHECK(type_widens(&from, &to) == row->widens, row->to);
    }
}

TEST(values_that_redshift_would_refuse_or_change_are_known)
{
    /* A value is `start`, then `repeat` times `fill`, then `end`. */
    static const struct {
        const char *type, *start;
        Fit fit;
        char fill;
        size_t repeat;
        const char *end;
    } rows[] = {
        {"text", "", FIT, 'x', 65535, ""},
        {"text", "", UNFIT_TOO_LONG, 'x', 65536, ""},
        {"jsonb", "[\"", FIT, 'x', 65535, "\"]"},
        {"jsonb", "[\"", UNFIT_JSON_STRING, 'x', 65536, "\"]"},
        {"jsonb", "", UNFIT_JSON_DEPTH, '[', 1001, ""},
        {"jsonb", "[", FIT, '9', 38, "]"},
        {"jsonb", "[", UNFIT_DIGITS, '9', 39, "]"},
        {"json", "[1e400]", .fit = UNFIT_DIGITS},
        {"json", "\"\\u0000\"", .fit = UNFIT_NUL},
        {"json", "\"\\\\u0000\"", .fit = FIT},
        {"bytea", "", .fit = AWKWARD_EMPTY_BINARY},
        {"float8", "1.5e+300", .fit = FIT},
        {"float8", "-Infinity", .fit = UNFIT_NOT_FINITE},
        {"float8", "5e-324", .fit = UNFIT_OUT_OF_RANGE},
        {"numeric(5,2)", "-999.990", .fit = FIT},
        {"numeric(5,2)", "1000", .fit = UNFIT_DIGITS},
        {"numeric(5,2)", "0.001", .fit = UNFIT_DIGITS},
        {"numeric(5,2)", "NaN", .fit = UNFIT_NOT_FINITE},
        {"date", "9999-12-31", .fit = FIT},
        {"date", "infinity", .fit = UNFIT_NOT_FINITE},
        {"date", "0044-03-15 BC", .fit = UNFIT_OUT_OF_RANGE},
        {"timestamptz", "12024-01-01 00:00:00+00", .fit = UNFIT_OUT_OF_RANGE},
    };
    EACH (row, rows) {
        Type source = type_named(row->type);
        Type type = type_on_redshift(&source);
        g_autofree char *filling = g_strnfill(row->repeat, row->fill);
        g_autofree char *value = g_strconcat(row->start, filling, row->end, NULL);
        CHECK(fit_value(&type, cell_of(value, strlen(value))) == row->fit, value);
        CHECK(fit_value(&type, NULL_CELL) == FIT, row->type);
    }
}

static void unfit_json_is_found_at_any_offset(void **state G_GNUC_UNUSED)
{
    static const char *const values[] = {"1e400", "2.E400", "\"\\u0000\"",
                                         "1234567890123456789.01234567890123456789"};
    Type type = type_named("super");
    EACH (value, values)
        for (int before = 0; before < 40; before++)
            for (int after = 0; after < 40; after++) {
                g_autofree char *text = g_strdup_printf("%*s%s%*s", before, "", *value, after, "");
                CHECK(fit_value(&type, cell_of(text, strlen(text))) != FIT, text);
            }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_type_has_a_home_on_both_targets),
        cmocka_unit_test(unfit_json_is_found_at_any_offset),
        cmocka_unit_test(no_sql_travels_in_a_type),
        cmocka_unit_test(a_type_widens_only_if_no_value_changes),
        cmocka_unit_test(values_that_redshift_would_refuse_or_change_are_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
