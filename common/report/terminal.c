#include "common/report/terminal.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/report/grid.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define BAR_WIDTH 16
#define MOST_BARS 12

char *format_count(int64_t count)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%" PRId64, count);
    for (gssize at = (gssize)text->len - 3; at > (count < 0); at -= 3)
        g_string_insert_c(text, at, ',');
    return g_string_free(text, false);
}

static char *format_amount(int64_t count, const char *unit)
{
    g_autofree char *number = format_count(count);
    return g_strconcat(number, " ", unit, NULL);
}

static char *format_rows(int64_t count)
{
    return format_amount(count, count == 1 ? "row" : "rows");
}

static int64_t rate_of(int64_t rows, int64_t elapsed)
{
    return (int64_t)((double)rows * SECONDS / (double)MAX(elapsed, MILLISECONDS));
}

static void add_bar(Grid *grid, const TableReport *table, int64_t now)
{
    int64_t elapsed = (table->copy_read != 0 ? table->copy_read : now) - table->copy_began;
    g_autofree char *rows = format_rows(table->copied_rows);
    g_autofree char *rate = format_amount(rate_of(table->copied_rows, elapsed), "rows/s");
    if (table->expected_rows <= 0 || table->copy_read != 0) {
        grid_add(grid, table->label, table->copy_read != 0 ? "read" : "copying", rows, rate, NULL);
        return;
    }
    /* The total is only an estimate, so a bar is never full. */
    double share = MIN((double)table->copied_rows / (double)table->expected_rows, 0.99);
    char cells[BAR_WIDTH + 1] = "";
    memset(cells, '-', BAR_WIDTH);
    memset(cells, '#', (size_t)(share * BAR_WIDTH));
    g_autofree char *bar = g_strdup_printf("[%s] %2d%%", cells, (int)(share * 100));
    double remaining = share > 0 ? MIN((double)elapsed * (1 - share) / share, 1e15) : 0;
    g_autofree char *time = format_duration((int64_t)remaining + SECONDS);
    g_autofree char *left = g_strconcat(share > 0 ? time : "?", " left", NULL);
    grid_add(grid, table->label, bar, rows, rate, left, NULL);
}

static guint room_for_bars(void)
{
    struct winsize window = {0};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) != 0 || window.ws_row == 0)
        return MOST_BARS;
    return MIN(window.ws_row / 2U, MOST_BARS);
}

/* Tables whose rows are flowing come first, then those that wait, then those that are read. */
static int rank(const TableReport *table)
{
    return table->copy_read != 0 ? 2 : table->copied_rows == 0;
}

static int compare_ranks(const void *a, const void *b)
{
    return rank(*(TableReport *const *)a) - rank(*(TableReport *const *)b);
}

char *terminal_progress(const Status *status, int64_t now)
{
    g_autoptr(GPtrArray) tables = status_tables(status);
    g_ptr_array_sort(tables, compare_ranks);
    g_autoptr(GPtrArray) grid = grid_new();
    guint room = room_for_bars();
    guint copying = 0;
    for (guint i = 0; i < tables->len; i++) {
        const TableReport *table = tables->pdata[i];
        if (table->status == TABLE_COPYING && table->copy_began != 0 && ++copying <= room)
            add_bar(grid, table, now);
    }
    GString *out = g_string_new(NULL);
    grid_print(grid, out);
    if (copying > room)
        g_string_append_printf(out, "and %u more\n", copying - room);
    return g_string_free(out, false);
}

static void print_tables(const Status *status, GString *out)
{
    g_autoptr(GPtrArray) tables = status_tables(status);
    g_autoptr(GPtrArray) grid = grid_new();
    for (guint i = 0; i < tables->len; i++) {
        const TableReport *table = tables->pdata[i];
        g_autofree char *copied = format_amount(
            table->copied_rows, table->copied_rows == 1 ? "row copied" : "rows copied");
        if (table->copy_began != 0 ||
            (table->status != TABLE_CURRENT && table->status != TABLE_GONE))
            grid_add(grid, table->label, table_status_names[table->status],
                     table->copy_began != 0 ? copied : "", table->note != NULL ? table->note : "",
                     NULL);
    }
    grid_print(grid, out);
}

void terminal_summarise(const Status *status, Side side)
{
    int64_t elapsed = g_get_real_time() - status->started;
    int64_t batches = status->counters[COUNT_BATCHES];
    int64_t count = status->counters[COUNT_ROWS];
    g_autofree char *rows = format_rows(count);
    g_autofree char *size = format_size(status->counters[COUNT_BYTES]);
    g_autofree char *time = format_duration(elapsed);
    g_autofree char *rate = format_count(rate_of(count, elapsed));
    g_autofree char *line = g_strdup_printf("%s %s (%s) in %" PRId64 " batch%s; took %s, %s rows/s",
                                            side == SIDE_EXPORT ? "published" : "applied", rows,
                                            size, batches, batches == 1 ? "" : "es", time, rate);
    if (!log_is_interactive()) {
        log_info("%s", line);
        return;
    }
    g_autoptr(GString) out = g_string_new("\n");
    print_tables(status, out);
    printf("%sSummary: %s\n", out->str, line);
}
