/* A row that splits must come back the same once written, and be safe to judge as any type. */
#include "tests/fuzz/fuzz.h"

#include "common/batch/fit.h"

#define WIDTH 3
#define MARKER cell_of("NIL", 3)

static void judge(Cell cell)
{
    static const char *const types[] = {"json",      "numeric(10,2)", "float8", "date",
                                        "timestamp", "time",          "bytea",  "char(3)"};
    g_autofree char *copy = g_memdup2(cell.data, cell.size);
    cell.data = copy == NULL ? "" : copy;
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        Type type = type_named(types[i]);
        Type on_redshift = type_on_redshift(&type);
        fit_value(&on_redshift, cell);
    }
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    Cell cells[WIDTH], again[WIDTH];
    g_autoptr(GString) scratch = g_string_new(NULL);
    g_assert(csv_row_length(data, size) <= size);
    if (!csv_split(data, size, MARKER, cells, WIDTH, scratch))
        return 0;

    g_autoptr(GString) row = g_string_new(NULL);
    g_autoptr(GString) second_scratch = g_string_new(NULL);
    csv_append_row(row, cells, WIDTH, MARKER);
    g_assert(csv_row_length(row->str, row->len) == row->len);
    g_assert(csv_split(row->str, row->len, MARKER, again, WIDTH, second_scratch));
    for (size_t i = 0; i < WIDTH; i++) {
        /* The stager refuses a value that equals the marker. */
        Cell written =
            again[i].state == CELL_NULL && cells[i].state == CELL_VALUE ? MARKER : again[i];
        g_assert(written.state == cells[i].state && written.size == cells[i].size);
        g_assert(written.size == 0 || memcmp(written.data, cells[i].data, written.size) == 0);
        judge(cells[i]);
    }
    return 0;
}
