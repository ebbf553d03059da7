/* The three types whose staged form is not PostgreSQL's text. */
#include "exporter/sources/postgres/postgres.h"

#include <string.h>

static bool is_padded(const Type *type)
{
    return type->kind == TYPE_CHAR && type->size != TYPE_NO_SIZE;
}

bool postgres_needs_staging(const SourceColumn *column)
{
    const Type *type = &column->column.type;
    return column->is_money || type->kind == TYPE_BINARY || is_padded(type);
}

/* In the C locale, the digits are the stored count of the currency's smallest unit. */
static Cell stage_money(Cell value, int scale, char room[MONEY_TEXT_SIZE])
{
    char *end = room + MONEY_TEXT_SIZE;
    char *at = end;
    uint64_t units = 0;
    for (uint32_t i = 0; i < value.size; i++)
        if (g_ascii_isdigit(value.data[i]))
            units = units * 10 + (uint64_t)(value.data[i] - '0');
    for (int place = 0; units > 0 || place <= scale; place++, units /= 10) {
        if (place == scale && place > 0)
            *--at = '.';
        *--at = (char)('0' + units % 10);
    }
    if (memchr(value.data, '-', value.size) != NULL)
        *--at = '-';
    return cell_of(at, (size_t)(end - at));
}

static Cell strip_padding(Cell value)
{
    static const char blanks[8] = "        ";
    while (value.size >= sizeof blanks &&
           memcmp(value.data + value.size - sizeof blanks, blanks, sizeof blanks) == 0)
        value.size -= (uint32_t)sizeof blanks;
    while (value.size > 0 && value.data[value.size - 1] == ' ')
        value.size--;
    return value;
}

Cell postgres_stage_value(const SourceColumn *column, Cell value, char room[MONEY_TEXT_SIZE])
{
    const Type *type = &column->column.type;
    if (value.state != CELL_VALUE)
        return value;
    if (column->is_money)
        return stage_money(value, column->money_scale, room);
    if (type->kind == TYPE_BINARY && value.size >= strlen("\\x"))
        return cell_of(value.data + strlen("\\x"), value.size - strlen("\\x"));
    return is_padded(type) ? strip_padding(value) : value;
}
