/* Text in aligned columns. */
#pragma once

#include <glib.h>

typedef GPtrArray Grid;

Grid *grid_new(void);
/* Copies the cells, which end with NULL. */
void grid_add(Grid *grid, const char *cell, ...) G_GNUC_NULL_TERMINATED;
void grid_print(const Grid *grid, GString *out);
