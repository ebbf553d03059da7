#include "tests/unit/unit.h"

#include "common/base/clock.h"

#define REFUSED (-1)

TEST(amounts_are_read_as_people_write_them)
{
    static const struct {
        bool (*parse)(const char *, int64_t *);
        const char *text;
        int64_t amount;
    } rows[] = {
        {parse_duration, "0", 0},
        {parse_duration, "250ms", 250 * MILLISECONDS},
        {parse_duration, "1h30m", 90 * MINUTES},
        {parse_duration, " 1.5 Hours ", 90 * MINUTES},
        {parse_duration, "2w", 14 * 24 * HOURS},
        {parse_duration, "", REFUSED},
        {parse_duration, "10", REFUSED},
        {parse_duration, "1h 30", REFUSED},
        {parse_duration, "-1s", REFUSED},
        {parse_duration, "1,5h", REFUSED},
        {parse_duration, "1 month", REFUSED},
        {parse_duration, "1e3s", REFUSED},
        {parse_duration, "99999999999999999999d", REFUSED},
        {parse_size, "64MB", 64 << 20},
        {parse_size, "64 mib", 64 << 20},
        {parse_size, "5G", INT64_C(5) << 30},
        {parse_size, "0.5kB", 512},
        {parse_size, "1.000.000B", REFUSED},
        {parse_size, "1,000MB", REFUSED},
        {parse_size, "64", REFUSED},
        {parse_size, "MB", REFUSED},
    };
    EACH (row, rows) {
        int64_t amount = REFUSED;
        CHECK(row->parse(row->text, &amount) == (row->amount != REFUSED), row->text);
        CHECK(amount == row->amount, row->text);
    }
}

TEST(amounts_are_shown_briefly)
{
    assert_text(format_duration(0), "0s");
    assert_text(format_duration(1500), "1ms");
    assert_text(format_duration(200 * SECONDS), "3m 20s");
    assert_text(format_duration(49 * HOURS), "2d 1h");
    assert_text(format_size(1023), "1023 B");
    assert_text(format_size(INT64_C(3) << 29), "1.5 GB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(amounts_are_read_as_people_write_them),
        cmocka_unit_test(amounts_are_shown_briefly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
