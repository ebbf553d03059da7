/*
 * A Source that can only `read`, and shows tables as they were at the end of a window: a snapshot
 * from inside the window, with each changed key's last image in place of its row.
 */
#pragma once

#include "exporter/sources/odbc/capture/instance.h"

/* Borrows the snapshot. It reads only the selections of the plans that it has been given. */
Source *settled_source_new(Source *snapshot, const Window *window);
void settled_source_add(Source *source, const TablePlan *plan, const char *instance);
