#include "tests/unit/unit.h"

#include "common/base/clock.h"
#include "common/base/digest.h"
#include "common/base/json.h"
#include "common/base/log.h"
#include "common/base/nearest.h"
#include "common/base/retry.h"

TEST(times_are_read_in_any_zone_and_written_in_utc)
{
    static const char *const texts[] = {"2024-01-31 12:00:00.250000+00", "2024-01-31T12:00:00.25Z",
                                        "2024-01-31 17:30:00.25+05:30", "2024-01-31 12:00:00.25"};
    int64_t time = 0;
    EACH (text, texts) {
        char written[TIME_TEXT_SIZE];
        CHECK(clock_parse(*text, &time), *text);
        assert_string_equal(clock_format(time, written), texts[0]);
    }
    assert_false(clock_parse("2024-02-30 12:00:00", &time));
}

TEST(a_time_keeps_every_microsecond)
{
    for (int64_t time = 1706702459 * SECONDS; time < 1706702460 * SECONDS; time += 97) {
        char text[TIME_TEXT_SIZE];
        int64_t read = 0;
        CHECK(clock_parse(clock_format(time, text), &read) && read == time, text);
    }
}

/* The examples of FIPS 180 and RFC 4231. */
TEST(hashes_match_the_published_examples)
{
    char hex[SHA256_HEX_SIZE];
    sha256_hex("abc", 3, hex);
    assert_string_equal(hex, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    uint8_t mac[SHA256_SIZE];
    hmac_sha256("Jefe", 4, "what do ya want for nothing?", 28, mac);
    hex_encode(mac, sizeof mac, hex);
    assert_string_equal(hex, "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
}

TEST(json_is_strict)
{
    static const char *const texts[] = {"", "{} x", "{\"a\":}", "[\"\xFF\"]", "[\"a\\u0000b\"]"};
    Error err = {0};
    EACH (text, texts)
        CHECK(json_parse(*text, strlen(*text), &err) == NULL, *text);
    const char *text = "{\"Key\":\"\\\\u0000\"} \n";
    g_autoptr(cJSON) json = json_parse(text, strlen(text), &err);
    assert_string_equal(json_string(json, "Key"), "\\u0000");
    assert_null(json_string(json, "key"));
}

TEST(json_keeps_every_digit_of_an_integer)
{
    static const int64_t numbers[] = {0,         -1,       999999999999999, 5000000000000001,
                                      INT64_MIN, INT64_MAX};
    EACH (number, numbers) {
        g_autoptr(cJSON) json = cJSON_CreateObject();
        json_add_int(json, "n", *number);
        g_autofree char *text = json_print(json);
        Error err = {0};
        g_autoptr(cJSON) read = json_parse(text, strlen(text), &err);
        CHECK(json_int(read, "n", 7) == *number, text);
    }
}

TEST(an_error_gains_context_and_may_quote_itself)
{
    Error err = {0};
    error_set(&err, ERROR_TRANSIENT, "cause");
    error_hint(&err, "Old advice.");
    error_set(&err, ERROR_DECISION, "new %s", err.message);
    error_context(&err, "table %d", 7);
    assert_string_equal(err.message, "table 7: new cause");
    assert_string_equal(err.hint, "");
    assert_int_equal(error_exit_status(&err), 3);
}

TEST(printed_text_holds_no_secret_and_forges_no_line)
{
    log_add_secret("open");
    log_add_secret("open sesame");
    assert_text(log_redact("open:open reopen open_orders xopen sesame2"),
                "***:*** reopen open_orders x***2");
    assert_text(log_printable("say open sesame\n\033[2J\xFF"), "say ***\\x0a\\x1b[2J\xEF\xBF\xBD");
}

TEST(the_nearest_word_is_found)
{
    static const char *const known[] = {"run", "resync", "status", "teardown"};
    static const char *const rows[][2] = {
        {"rnu", "run"}, {"STATUS", "status"}, {"sync", "resync"}, {"tear", "teardown"}};
    EACH (row, rows) {
        Nearest nearest = {.typed = (*row)[0]};
        EACH (word, known)
            nearest_offer(&nearest, *word);
        assert_string_equal(nearest.best, (*row)[1]);
    }
}

TEST(only_a_passing_fault_is_retried_and_not_for_ever)
{
    log_configure(LOG_ERROR, false);
    retry_set_patience(20 * MILLISECONDS);
    Retry retry = {0};
    Error err = {.kind = ERROR_FAILED};
    assert_false(retry_wait(&retry, &err));
    err.kind = ERROR_TRANSIENT;
    assert_true(retry_wait(&retry, &err));
    assert_false(retry_wait(&retry, &err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_are_read_in_any_zone_and_written_in_utc),
        cmocka_unit_test(a_time_keeps_every_microsecond),
        cmocka_unit_test(hashes_match_the_published_examples),
        cmocka_unit_test(json_is_strict),
        cmocka_unit_test(json_keeps_every_digit_of_an_integer),
        cmocka_unit_test(an_error_gains_context_and_may_quote_itself),
        cmocka_unit_test(printed_text_holds_no_secret_and_forges_no_line),
        cmocka_unit_test(the_nearest_word_is_found),
        cmocka_unit_test(only_a_passing_fault_is_retried_and_not_for_ever),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
