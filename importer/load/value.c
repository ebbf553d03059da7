#include "importer/load/value.h"

#include "common/batch/fit.h"
#include "importer/load/json_scan.h"

#include <string.h>

#define LONGEST_SCALAR 4096

Verdict value_refuse(Converter *converter, const char *fault, const char *hint)
{
    converter->fault = fault;
    converter->hint = hint;
    return VALUE_BAD;
}

bool value_shows(Converter *converter, Habit habit)
{
    if (converter->habit == HABIT_UNKNOWN)
        converter->habit = habit;
    return converter->habit == habit;
}

/* Copies the text with plain spaces and minus signs, and returns it without outer blanks. */
#define MICROSECOND_DIGITS 6
#define MONEY_DECIMALS 2

static const char *tidy(const char *text, char copy[LONGEST_SCALAR + 1])
{
    char *out = copy;
    while (*text != '\0') {
        gunichar letter = (unsigned char)*text < 0x80 ? 0 : g_utf8_get_char(text);
        if (letter == 0x2212 || (letter != 0 && g_unichar_isspace(letter))) {
            *out++ = letter == 0x2212 ? '-' : ' ';
            text = g_utf8_next_char(text);
        } else {
            *out++ = *text++;
        }
    }
    while (out > copy && g_ascii_isspace(out[-1]))
        out--;
    *out = '\0';
    while (g_ascii_isspace(*copy))
        copy++;
    return copy;
}

static Verdict boolean_convert(Converter *converter, const char *text)
{
    static const char *const words[] = {"false", "true", "f",  "t",   "0",   "1",
                                        "n",     "y",    "no", "yes", "off", "on"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (g_ascii_strcasecmp(text, words[i]) == 0) {
            g_string_append_c(converter->text, i % 2 == 0 ? 'f' : 't');
            return VALUE_GOOD;
        }
    }
    return value_refuse(converter, "is neither true nor false", NULL_HINT);
}

static Verdict scalar_convert(Converter *converter, const Field *field, Cell *cell)
{
    if (number_is_plain(converter, field->text, field->size))
        return VALUE_GOOD;
    if (field->size > LONGEST_SCALAR)
        return value_refuse(converter, "is too long", NULL);
    char copy[LONGEST_SCALAR + 1];
    const char *text = tidy(field->text, copy);
    if (*text == '\0') {
        *cell = NULL_CELL;
        return VALUE_GOOD;
    }
    TypeKind kind = converter->column->type.kind;
    g_string_truncate(converter->text, 0);
    Verdict verdict = VALUE_GOOD;
    if (kind == TYPE_BOOLEAN)
        verdict = boolean_convert(converter, text);
    else if (kind >= TYPE_DATE && kind <= TYPE_TIMESTAMPTZ)
        verdict = moment_convert(converter, text);
    else
        verdict = number_convert(converter, text, field->kind == FIELD_JSON);
    *cell = cell_of(converter->text->str, converter->text->len);
    return verdict;
}

static Verdict check_text(Converter *converter, Cell *cell)
{
    const Type *type = &converter->column->type;
    while (type->kind == TYPE_CHAR && cell->size > 0 && cell->data[cell->size - 1] == ' ')
        cell->size--;
    if (type->kind == TYPE_CHAR && type->in_bytes && !g_str_is_ascii(cell->data))
        return value_refuse(converter, "is not ASCII, which is all that CHAR holds", NULL);
    if (type->size != TYPE_NO_SIZE && cell->size > (uint32_t)type->size &&
        (type->in_bytes || g_utf8_strlen(cell->data, cell->size) > type->size))
        return value_refuse(converter, "is too long", NULL);
    return VALUE_GOOD;
}

static Verdict check_binary(Converter *converter, Cell *cell)
{
    if (g_str_has_prefix(cell->data, "\\x") || g_str_has_prefix(cell->data, "0x"))
        *cell = cell_of(cell->data + 2, cell->size - 2);
    if (cell->size % 2 != 0 || strspn(cell->data, "0123456789abcdefABCDEF") != cell->size)
        return value_refuse(converter, "is not hexadecimal", NULL);
    return VALUE_GOOD;
}

/* PostgreSQL reads an element in quotes as any type; an object becomes its JSON text. */
static void append_array(GString *out, const char **at, GString *element)
{
    g_string_append_c(out, '{');
    while (!json_take(at, ']')) {
        if (json_take(at, ','))
            g_string_append_c(out, ',');
        if (json_take(at, '[')) {
            append_array(out, at, element);
            continue;
        }
        const char *start = *at;
        g_string_truncate(element, 0);
        if (*start == '"')
            json_scan_string(at, element);
        else if (json_scan_value(at))
            g_string_append_len(element, start, *at - start);
        const char *quote = *start == 'n' ? "" : "\"";
        g_string_append(out, quote);
        for (const char *letter = element->str; *letter != '\0'; letter++) {
            if (*letter == '"' || *letter == '\\')
                g_string_append_c(out, '\\');
            g_string_append_c(out, *letter);
        }
        g_string_append(out, quote);
    }
    g_string_append_c(out, '}');
}

static bool is_json(const char *text)
{
    return json_scan_value(&text) && json_take(&text, '\0');
}

/* Anything but a JSON array is left for the database to read. */
static Cell array_convert(Converter *converter, Cell cell)
{
    const char *at = cell.data;
    if (!json_take(&at, '[') || !is_json(cell.data))
        return cell;
    g_autoptr(GString) element = g_string_new(NULL);
    append_array(g_string_truncate(converter->text, 0), &at, element);
    return cell_of(converter->text->str, converter->text->len);
}

/* How many decimals the elements keep, or INT_MAX if the database would round none. */
static int decimals_kept(const Type *type)
{
    if (type->kind == TYPE_TIME || type->kind == TYPE_TIMESTAMP || type->kind == TYPE_TIMESTAMPTZ)
        return type->size == TYPE_NO_SIZE ? MICROSECOND_DIGITS : type->size;
    if (type->kind == TYPE_MONEY)
        return MONEY_DECIMALS;
    return type->kind == TYPE_NUMERIC && type->size != TYPE_NO_SIZE ? type->scale : INT_MAX;
}

static Verdict check_elements(Converter *converter, Cell array)
{
    Type type = type_element(&converter->column->type);
    int kept = decimals_kept(&type);
    for (const char *at = array.data; kept != INT_MAX && !converter->rounds && *at != '\0';) {
        at += strcspn(at, G_CSET_DIGITS ".");
        const char *start = at;
        const char *point = at + strspn(at, G_CSET_DIGITS);
        const char *last = at =
            *point == '.' ? point + 1 + strspn(point + 1, G_CSET_DIGITS) : point;
        while (last > start && (last[-1] == '0' || last[-1] == '.'))
            last--;
        double decimals = (double)(last - point) - (last > point);
        if (g_ascii_tolower(*at) == 'e' && type.kind == TYPE_NUMERIC) {
            char *after = NULL;
            decimals -= (double)g_ascii_strtoll(at + 1, &after, 10);
            at = after;
        }
        if (last > start && decimals > kept)
            return value_refuse(converter,
                                "has an element with more decimals than the column keeps",
                                "Widen the column, or allow rounding with --round.");
    }
    return VALUE_GOOD;
}

static Cell trimmed(Cell cell)
{
    while (cell.size > 0 && cell.data[cell.size - 1] == ' ')
        cell.size--;
    while (cell.size > 0 && *cell.data == ' ')
        cell = cell_of(cell.data + 1, cell.size - 1);
    return cell.size == 0 ? NULL_CELL : cell;
}

static Verdict convert(Converter *converter, const Field *field, Cell *cell)
{
    TypeKind kind = converter->column->type.kind;
    *cell = cell_of(field->text, field->size);
    if (kind == TYPE_CHAR || kind == TYPE_VARCHAR || kind == TYPE_TEXT)
        return check_text(converter, cell);
    if (field->size == 0) {
        *cell = NULL_CELL;
        return VALUE_GOOD;
    }
    switch (kind) {
    case TYPE_BINARY:
        return check_binary(converter, cell);
    case TYPE_JSON:
        return field->kind == FIELD_JSON || is_json(field->text)
                   ? VALUE_GOOD
                   : value_refuse(converter, "is not valid JSON", NULL_HINT);
    case TYPE_UUID:
        *cell = trimmed(*cell);
        return VALUE_GOOD;
    case TYPE_REDSHIFT:
    case TYPE_OTHER:
        if (!converter->column->type.array)
            return VALUE_GOOD;
        *cell = array_convert(converter, *cell);
        return check_elements(converter, *cell);
    default:
        return scalar_convert(converter, field, cell);
    }
}

Verdict value_convert(Converter *converter, const Field *field, Cell *cell)
{
    Verdict verdict = convert(converter, field, cell);
    if (verdict != VALUE_GOOD || converter->table->engine != ENGINE_REDSHIFT)
        return verdict;
    Fit fit = fit_value(&converter->column->type, *cell);
    return fit == FIT ? VALUE_GOOD
                      : value_refuse(converter, fit_reason(fit),
                                     "Redshift's COPY cannot be trusted to load it unchanged.");
}
