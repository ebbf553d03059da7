#include "importer/targets/exact.h"

#define FULL_TIME_PRECISION 6

static bool is_string(const Type *type)
{
    return type->kind == TYPE_CHAR || type->kind == TYPE_VARCHAR || type->kind == TYPE_TEXT;
}

static bool is_integer(const Type *type)
{
    return type->kind >= TYPE_SMALLINT && type->kind <= TYPE_BIGINT;
}

static bool is_moment(const Type *type)
{
    return type->kind == TYPE_TIMESTAMP || type->kind == TYPE_TIMESTAMPTZ;
}

static int time_precision(const Type *type)
{
    return type->size == TYPE_NO_SIZE ? FULL_TIME_PRECISION : type->size;
}

char *exact_type_name(Engine engine, const Column *column)
{
    if (engine == ENGINE_POSTGRES)
        return type_for_postgres(column_target_type(column));
    Type type = type_on_redshift(column_target_type(column));
    return type_text(&type);
}

bool exact_holds(const Type *wide, const Type *narrow)
{
    static const int integer_digits[] = {
        [TYPE_SMALLINT] = 5, [TYPE_INTEGER] = 10, [TYPE_BIGINT] = 19};
    bool unbounded = wide->size == TYPE_NO_SIZE;
    if (wide->kind == TYPE_NUMERIC && is_integer(narrow))
        return unbounded ||
               (wide->scale >= 0 && wide->size - wide->scale >= integer_digits[narrow->kind]);
    if (wide->kind == TYPE_NUMERIC && narrow->kind == TYPE_NUMERIC && !unbounded)
        return narrow->size != TYPE_NO_SIZE && wide->scale >= narrow->scale &&
               wide->size - wide->scale >= narrow->size - narrow->scale;
    if (is_string(narrow) && is_string(wide) &&
        (wide->kind != TYPE_CHAR || narrow->kind == TYPE_CHAR))
        return unbounded || (narrow->size != TYPE_NO_SIZE && wide->size >= narrow->size);
    Type alike = *narrow;
    alike.in_bytes = wide->in_bytes;
    return type_widens(&alike, wide);
}

bool exact_is_possible(const Column *column, const TableColumn *into)
{
    const Type *from = &column->type;
    const Type *to = &into->type;
    if (is_string(to))
        return true;
    if (from->kind == TYPE_BINARY || to->kind == TYPE_BINARY)
        return from->kind == to->kind;
    if (column->has_override && column->override.name == to->name)
        return true;
    switch (to->kind) {
    case TYPE_REAL:
        return from->kind == TYPE_REAL || from->kind == TYPE_SMALLINT;
    case TYPE_DOUBLE:
        return from->kind == TYPE_DOUBLE || from->kind == TYPE_REAL ||
               from->kind == TYPE_SMALLINT || from->kind == TYPE_INTEGER;
    case TYPE_MONEY:
    case TYPE_DATE:
        return from->kind == to->kind;
    case TYPE_TIME:
        return from->kind == TYPE_TIME && time_precision(to) >= time_precision(from);
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return from->kind == TYPE_DATE ||
               (is_moment(from) && time_precision(to) >= time_precision(from));
    case TYPE_OTHER:
        return is_string(from) || to->name == from->name
                   ? to->size == TYPE_NO_SIZE ||
                         (to->size >= from->size && to->scale >= from->scale &&
                          from->size != TYPE_NO_SIZE)
                   : to->array && to->size == TYPE_NO_SIZE && to->name != type_named("real").name;
    default:
        return true;
    }
}

bool exact_needs_scan(Engine engine, const Column *column, const TableColumn *into)
{
    const Type *to = &into->type;
    if (engine == ENGINE_POSTGRES)
        return (is_string(to) || to->kind == TYPE_NUMERIC) && to->size != TYPE_NO_SIZE &&
               !exact_holds(to, &column->type);
    Type assumed = type_on_redshift(column_target_type(column));
    bool pads = to->kind == TYPE_CHAR && column->type.kind != TYPE_CHAR;
    return pads || ((is_string(to) || fit_needs_scan(to)) && !exact_holds(to, &assumed));
}

Fit exact_fit(Engine engine, const TableColumn *into, Cell value)
{
    const Type *type = &into->type;
    if (value.state != CELL_VALUE)
        return FIT;
    if (type->kind == TYPE_CHAR && value.size > 0 && value.data[value.size - 1] == ' ')
        return UNFIT_PADDED;
    return engine == ENGINE_REDSHIFT ? fit_value(type, value) : fit_on_postgres(type, value);
}
