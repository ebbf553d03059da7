#include "importer/targets/table.h"

#include "common/db/quote.h"

static void column_free(void *data)
{
    TableColumn *column = data;
    g_free(column->name);
    g_free(column->type_name);
    g_free(column);
}

Table *table_new(const char *schema, const char *name)
{
    Table *table = g_new0(Table, 1);
    table->schema = g_strdup(schema);
    table->name = g_strdup(name);
    table->sql = sql_table(schema, name);
    table->columns = g_ptr_array_new_with_free_func(column_free);
    table->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    return table;
}

void table_free(Table *table)
{
    if (table == NULL)
        return;
    g_hash_table_unref(table->by_name);
    g_ptr_array_unref(table->columns);
    g_free(table->schema);
    g_free(table->name);
    g_free(table->sql);
    g_free(table->primary_key);
    g_free(table->own_key);
    g_free(table->found_in);
    g_free(table->found_as);
    g_free(table);
}

void table_set_type(TableColumn *column, Engine engine, const char *type_name)
{
    char *copy = g_strdup(type_name);
    g_free(column->type_name);
    column->type_name = copy;
    column->known = type_parse(copy, &column->type);
    if (!column->known)
        column->type = type_named("text");
    column->type.in_bytes = engine == ENGINE_REDSHIFT;
    if (column->type.in_bytes && column->type.size == TYPE_NO_SIZE)
        column->type = type_on_redshift(&column->type);
}

TableColumn *table_add_column(Table *table, Engine engine, const char *name, const char *type_name)
{
    TableColumn *column = g_new0(TableColumn, 1);
    column->name = g_strdup(name);
    table_set_type(column, engine, type_name);
    g_ptr_array_add(table->columns, column);
    g_hash_table_insert(table->by_name, column->name, column);
    return column;
}

void table_rename_column(Table *table, TableColumn *column, const char *name)
{
    g_hash_table_remove(table->by_name, column->name);
    g_free(column->name);
    column->name = g_strdup(name);
    g_hash_table_insert(table->by_name, column->name, column);
}

bool table_encoding_is_rigid(const char *encoding)
{
    static const char *const rigid[] = {"bytedict", "runlength", "text255", "text32k", NULL};
    return g_strv_contains(rigid, encoding);
}

TableColumn *table_column(const Table *table, const char *name)
{
    return g_hash_table_lookup(table->by_name, name);
}

/* All but the name. */
static void swap_definitions(Table *a, Table *b)
{
    Table first = *a;
    Table second = *b;
    *a = second;
    *b = first;
    a->schema = first.schema, a->name = first.name, a->sql = first.sql;
    b->schema = second.schema, b->name = second.name, b->sql = second.sql;
    a->redefined = b->redefined = true;
}

void table_forget(Table *table)
{
    g_autoptr(Table) absent = table_new(NULL, "");
    swap_definitions(table, absent);
}

void table_move(Table *from, Table *to)
{
    table_forget(to);
    swap_definitions(from, to);
}
