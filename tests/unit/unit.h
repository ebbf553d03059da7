/* What every unit test includes. */
#pragma once

/* cmocka needs these before its own header. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "common/config/config.h"

#include <cmocka.h>
#include <string.h>
#include <unistd.h>

#define TEST(name) static void name(void **state G_GNUC_UNUSED)
#define EACH(row, rows)                                                                            \
    for (__typeof__(&(rows)[0]) row = (rows); row < (rows) + G_N_ELEMENTS(rows); row++)

/* Unlike cmocka's assertions, these say which row of a table failed. */
#define CHECK(condition, row_name)                                                                 \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("%s is false for: %s", #condition, row_name);                                 \
    } while (0)

static inline void assert_says(const Error *err, const char *words, const char *row_name)
{
    g_autofree char *all = g_strjoin("\n", err->message, err->detail, err->hint, NULL);
    if (strstr(all, words) == NULL)
        fail_msg("for: %s\nexpected: %s\nbut the error is: %s", row_name, words, all);
}

/* Frees `actual`. */
static inline void assert_text(char *actual, const char *expected)
{
    assert_non_null(actual);
    assert_string_equal(actual, expected);
    g_free(actual);
}

/* Loads a configuration by way of a temporary file. */
static inline Config *config_of(const char *text, Side side, Error *err)
{
    g_autofree char *path = NULL;
    close(g_file_open_tmp("redferry-XXXXXX.conf", &path, NULL));
    assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    Config *config = config_load(path, side, err);
    unlink(path);
    return config;
}
