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

/* For arrays and PostgreSQL's rarer types. */
static bool other_is_possible(const Type *from, const Type *to)
{
    if (from->array != to->array)
        return false;
    if (to->name == from->name)
        return to->size == TYPE_NO_SIZE ||
               (from->size != TYPE_NO_SIZE && to->size >= from->size && to->scale >= from->scale);
    Type wide = type_element(to);
    Type narrow = type_element(from);
    return to->array && (wide.kind == TYPE_TEXT || exact_holds(&wide, &narrow));
}

bool exact_is_possible(const Column *column, const TableColumn *into)
{
    const Type *from = &column->type;
    const Type *to = &into->type;
    if (is_string(to))
        return true;
    if (from->kind == TYPE_BINARY || to->kind == TYPE_BINARY)
        return from->kind == to->kind;
    if (column->has_override)
        from = &column->override;
    bool is_float = from->kind == TYPE_REAL || from->kind == TYPE_DOUBLE;
    switch (to->kind) {
    case TYPE_SMALLINT:
    case TYPE_INTEGER:
    case TYPE_BIGINT:
        return is_integer(from) || from->kind == TYPE_NUMERIC;
    case TYPE_NUMERIC:
        return is_integer(from) || is_float || from->kind == TYPE_NUMERIC ||
               from->kind == TYPE_MONEY;
    case TYPE_REAL:
        return from->kind == TYPE_REAL || from->kind == TYPE_SMALLINT;
    case TYPE_DOUBLE:
        return is_float || from->kind == TYPE_SMALLINT || from->kind == TYPE_INTEGER;
    case TYPE_TIME:
        return from->kind == TYPE_TIME && time_precision(to) >= time_precision(from);
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return from->kind == TYPE_DATE ||
               (is_moment(from) && time_precision(to) >= time_precision(from));
    case TYPE_OTHER:
        return other_is_possible(from, to);
    default:
        return from->kind == to->kind;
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
    if (is_string(type) && memchr(value.data, 0, value.size) != NULL)
        return UNFIT_NUL;
    if (type->kind == TYPE_CHAR && value.size > 0 && value.data[value.size - 1] == ' ')
        return UNFIT_PADDED;
    return engine == ENGINE_REDSHIFT ? fit_value(type, value) : fit_on_postgres(type, value);
}
