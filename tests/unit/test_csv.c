#include "tests/unit/unit.h"

#include "common/batch/csv.h"

#define MARKER cell_of("NIL", 3)

TEST(cells_are_quoted_where_a_loader_could_misread_them)
{
    static const char *const rows[][2] = {
        {NULL, "NIL\n"},      {"", "\"\"\n"},
        {"a b", "a b\n"},     {"größe", "größe\n"},
        {" a", "\" a\"\n"},   {"a\t", "\"a\t\"\n"},
        {"\\.", "\"\\.\"\n"}, {"a\r\nb", "\"a\r\nb\"\n"},
        {"\"", "\"\"\"\"\n"}, {"0123456789abcde,f", "\"0123456789abcde,f\"\n"},
    };
    EACH (row, rows) {
        const char *value = (*row)[0];
        Cell cell = value == NULL ? NULL_CELL : cell_of(value, strlen(value));
        g_autoptr(GString) out = g_string_new(NULL);
        csv_append_row(out, &cell, 1, MARKER);
        assert_string_equal(out->str, (*row)[1]);
    }
}

static Cell random_cell(GRand *random, char *text, int room)
{
    static const char letters[] = "aaaaaaaaaaaa,\"\n\r \\\xC3";
    int size = g_rand_int_range(random, -4, room);
    for (int i = 0; i < size; i++)
        text[i] = letters[g_rand_int_range(random, 0, sizeof letters - 1)];
    return size < 0 ? NULL_CELL : cell_of(text, (size_t)size);
}

TEST(random_rows_come_back_as_they_were)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GString) row = g_string_new(NULL);
    g_autoptr(GString) scratch = g_string_new(NULL);
    for (int round = 0; round < 5000; round++) {
        char texts[3][40];
        Cell cells[3];
        Cell read[3];
        for (size_t i = 0; i < 3; i++)
            cells[i] = random_cell(random, texts[i], sizeof texts[i]);
        csv_append_row(g_string_truncate(row, 0), cells, 3, MARKER);
        CHECK(csv_row_length(row->str, row->len - 1) == 0, row->str);
        CHECK(csv_row_length(row->str, row->len) == row->len, row->str);
        CHECK(csv_split(row->str, row->len, MARKER, read, 3, scratch), row->str);
        for (size_t i = 0; i < 3; i++) {
            CHECK(read[i].state == cells[i].state && read[i].size == cells[i].size, row->str);
            assert_memory_equal(read[i].data, cells[i].data, cells[i].size);
        }
    }
}

TEST(malformed_rows_are_refused)
{
    static const char *const rows[] = {"",        "a,b",        "a\n",        "a,b,c\n",
                                       "a,\"b\n", "\"a\"x,b\n", "a,\"b\"x\n", "a,\"\"\"\n"};
    Cell cells[2];
    EACH (row, rows)
        CHECK(!csv_split(*row, strlen(*row), MARKER, cells, 2, NULL), *row);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cells_are_quoted_where_a_loader_could_misread_them),
        cmocka_unit_test(random_rows_come_back_as_they_were),
        cmocka_unit_test(malformed_rows_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
