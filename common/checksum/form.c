#include "common/checksum/form.h"

#include <string.h>

static bool is_string(const Type *type)
{
    return type->kind >= TYPE_CHAR && type->kind <= TYPE_TEXT;
}

static bool is_number(const Type *type)
{
    return type->kind >= TYPE_SMALLINT && type->kind <= TYPE_MONEY;
}

static bool keeps_moment(const Type *from, const Type *to)
{
    bool precise =
        to->size == TYPE_NO_SIZE || (from->size != TYPE_NO_SIZE && to->size >= from->size);
    if (to->kind == TYPE_DATE || to->kind == TYPE_TIME)
        return from->kind == to->kind && precise;
    return from->kind == TYPE_DATE ||
           ((from->kind == TYPE_TIMESTAMP || from->kind == TYPE_TIMESTAMPTZ) && precise);
}

static Form form_if(bool foreseen, Form form)
{
    return foreseen ? form : FORM_PRESENCE;
}

Form form_of(const Column *column)
{
    const Type *from = &column->type;
    const Type *to = column_target_type(column);
    bool numeric = is_number(from) || is_string(from);
    switch (to->kind) {
    case TYPE_BOOLEAN:
        return FORM_BOOLEAN;
    case TYPE_SMALLINT:
    case TYPE_INTEGER:
    case TYPE_BIGINT:
    case TYPE_MONEY:
        return form_if(numeric, FORM_NUMBER);
    case TYPE_NUMERIC:
        if (type_on_redshift(to).kind == TYPE_NUMERIC)
            return form_if(numeric, FORM_NUMBER);
        return form_if(is_number(from) && from->kind != TYPE_REAL && from->kind != TYPE_DOUBLE,
                       FORM_LONG_NUMBER);
    case TYPE_REAL:
        return form_if(numeric, FORM_REAL);
    case TYPE_DOUBLE:
        return form_if(numeric, FORM_DOUBLE);
    case TYPE_DATE:
    case TYPE_TIME:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return form_if(keeps_moment(from, to), FORM_MOMENT);
    case TYPE_CHAR:
        return FORM_PADDED;
    case TYPE_VARCHAR:
    case TYPE_TEXT:
        return FORM_TEXT;
    case TYPE_UUID:
        return FORM_UUID;
    case TYPE_BINARY:
        return FORM_BINARY;
    case TYPE_JSON:
        return FORM_JSON;
    case TYPE_REDSHIFT:
        return form_if(from->name == to->name && to->name != type_named("hllsketch").name,
                       FORM_BINARY);
    default:
        return form_if(from->name == to->name, FORM_TEXT);
    }
}

/* JSON is left out because it has several spellings, and a row must have one bucket. */
bool form_picks_bucket(const Shape *shape, size_t column)
{
    return (shape->key_count == 0 || shape_is_key(shape, column)) &&
           form_of(&shape->columns[column]) != FORM_JSON;
}
