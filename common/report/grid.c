#include "common/report/grid.h"

#define MOST_COLUMNS 10
#define GAP 2

Grid *grid_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
}

void grid_add(Grid *grid, const char *cell, ...)
{
    char **row = g_new0(char *, MOST_COLUMNS + 1);
    va_list cells;
    va_start(cells, cell);
    for (size_t i = 0; cell != NULL && i < MOST_COLUMNS; cell = va_arg(cells, const char *))
        row[i++] = g_strdup(cell);
    va_end(cells);
    g_ptr_array_add(grid, row);
}

static size_t width_of(const char *text)
{
    size_t width = 0;
    for (; *text != '\0'; text = g_utf8_next_char(text))
        width += g_unichar_iswide(g_utf8_get_char(text)) ? 2 : 1;
    return width;
}

void grid_print(const Grid *grid, GString *out)
{
    size_t widths[MOST_COLUMNS] = {0};
    for (guint row = 0; row < grid->len; row++) {
        char **cells = grid->pdata[row];
        for (size_t i = 0; cells[i] != NULL; i++)
            widths[i] = MAX(widths[i], width_of(cells[i]));
    }
    for (guint row = 0; row < grid->len; row++) {
        char **cells = grid->pdata[row];
        for (size_t i = 0; cells[i] != NULL; i++)
            g_string_append_printf(out, "%s%*s", cells[i],
                                   (int)(widths[i] - width_of(cells[i]) + GAP), "");
        while (out->len > 0 && out->str[out->len - 1] == ' ')
            g_string_truncate(out, out->len - 1);
        g_string_append_c(out, '\n');
    }
}
