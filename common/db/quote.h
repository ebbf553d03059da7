/* Keeps users' text as text in SQL. */
#pragma once

#include "common/db/db.h"

void sql_append_name(GString *sql, const char *name);
/* An empty or NULL schema is left out. */
void sql_append_table(GString *sql, const char *schema, const char *name);
/* NULL gives SQL's NULL. */
void sql_append_literal(GString *sql, Engine engine, const char *value);

/* The same, as strings for the caller to free. */
char *sql_name(const char *name);
char *sql_table(const char *schema, const char *name);
char *sql_literal(Engine engine, const char *value);
