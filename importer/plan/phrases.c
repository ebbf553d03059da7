#include "importer/plan/phrases.h"

#include "common/base/clock.h"
#include "common/batch/fit.h"
#include "common/db/quote.h"

#define HEX_PIECE (REDSHIFT_MAX_STRING / 2)

void list_add(List *list, const char *format, ...)
{
    if (list->text == NULL)
        list->text = g_string_new(NULL);
    else
        g_string_append(list->text, list->separator);
    va_list args;
    va_start(args, format);
    g_string_append_vprintf(list->text, format, args);
    va_end(args);
}

const char *list_end(Plan *plan, List *list)
{
    return list->text == NULL ? NULL : plan_own(plan, g_string_free(list->text, false));
}

const char *phrase_cell(Plan *plan, const char *of, const TableColumn *column)
{
    const char *name = plan_quote(plan, column->name);
    return of == NULL ? name : plan_text(plan, "%s.%s", of, name);
}

const char *phrase_columns(Plan *plan, const Binding *binding, const char *of)
{
    List list = {.separator = ", "};
    for (size_t i = 0; i < binding->shape->column_count; i++)
        if (!binding->columns[i]->computed)
            list_add(&list, "%s", phrase_cell(plan, of, binding->columns[i]));
    return list_end(plan, &list);
}

static const TableColumn *key_column(const Binding *binding, size_t place)
{
    return binding->columns[binding->shape->key[place]];
}

/* Redshift's = ignores trailing blanks and, in some databases, case. */
static bool compares_loosely(const Plan *plan, const TableColumn *column)
{
    return plan->engine == ENGINE_REDSHIFT && column->type.kind == TYPE_VARCHAR;
}

static const char *comparable(Plan *plan, const TableColumn *column, const char *value)
{
    bool direct = plan->engine == ENGINE_REDSHIFT ? column->type.kind != TYPE_JSON
                                                  : type_has_equality(&column->type);
    return direct ? value : phrase_as_text(plan, column, value);
}

const char *phrase_key(Plan *plan, const Binding *binding, const char *of)
{
    List list = {.separator = ", "};
    for (size_t i = 0; i < binding->shape->key_count; i++)
        list_add(&list, "%s", phrase_cell(plan, of, key_column(binding, i)));
    return list_end(plan, &list);
}

const char *phrase_key_groups(Plan *plan, const Binding *binding, const char *of)
{
    List list = {.separator = ", "};
    for (size_t i = 0; i < binding->shape->key_count; i++) {
        const TableColumn *column = key_column(binding, i);
        const char *cell = phrase_cell(plan, of, column);
        list_add(&list, "%s", comparable(plan, column, cell));
        if (compares_loosely(plan, column))
            list_add(&list, "OCTET_LENGTH(%s), MD5(%s)", cell, cell);
    }
    return list_end(plan, &list);
}

const char *phrase_key_for_index(Plan *plan, const Binding *binding)
{
    List list = {.separator = ", "};
    for (size_t i = 0; i < binding->shape->key_count; i++) {
        const TableColumn *column = key_column(binding, i);
        list_add(&list, type_has_equality(&column->type) ? "%s" : "(%s::text)",
                 plan_quote(plan, column->name));
    }
    return list_end(plan, &list);
}

const char *phrase_equal(Plan *plan, const TableColumn *column, const char *a, const char *b)
{
    if (compares_loosely(plan, column))
        return plan_text(plan,
                         "%s = %s AND OCTET_LENGTH(%s) = OCTET_LENGTH(%s) AND MD5(%s) = MD5(%s)", a,
                         b, a, b, a, b);
    return plan_text(plan, "%s = %s", comparable(plan, column, a), comparable(plan, column, b));
}

const char *phrase_same_key(Plan *plan, const Binding *binding, const char *a, const char *b)
{
    List list = {.separator = " AND "};
    for (size_t i = 0; i < binding->shape->key_count; i++) {
        const TableColumn *column = key_column(binding, i);
        list_add(
            &list, "%s",
            phrase_equal(plan, column, phrase_cell(plan, a, column), phrase_cell(plan, b, column)));
    }
    return list_end(plan, &list);
}

/* TO_HEX gives a string, which cannot be long, so a large value is hashed piece by piece. */
static const char *digest_of_bytes(Plan *plan, const char *bytes)
{
    List pieces = {.separator = " || "};
    for (int at = 0; at < REDSHIFT_MAX_ROW; at += HEX_PIECE)
        list_add(&pieces,
                 "CASE WHEN LEN(%s) > %d THEN MD5(TO_HEX(SUBSTRING(%s, %d, %d))) ELSE '' END",
                 bytes, at, bytes, at + 1, HEX_PIECE);
    return plan_text(plan, "MD5(CASE WHEN LEN(%s) > %d THEN %s ELSE TO_HEX(%s) END)", bytes,
                     HEX_PIECE, list_end(plan, &pieces), bytes);
}

/* Redshift prints floats with too few digits to tell them apart, but hashes their bytes. */
static const char *redshift_digest(Plan *plan, const TableColumn *column, const char *cell)
{
    TypeKind kind = column->type.kind;
    const char *digest = NULL;
    if (kind == TYPE_REAL || kind == TYPE_DOUBLE)
        digest = plan_text(plan, "FNV_HASH(%s)::varchar || '.'", cell);
    else if (plan->large_values && kind == TYPE_BINARY)
        digest = digest_of_bytes(plan, cell);
    else if (plan->large_values && kind == TYPE_JSON)
        digest = digest_of_bytes(plan, plan_text(plan, "JSON_SERIALIZE_TO_VARBYTE(%s)", cell));
    else
        digest = plan_text(plan, "MD5(%s)", phrase_as_text(plan, column, cell));
    return plan_text(plan, "CASE WHEN %s IS NULL THEN '-' ELSE %s END", cell, digest);
}

const char *phrase_fingerprint(Plan *plan, const Binding *binding, const char *of)
{
    if (plan->engine == ENGINE_POSTGRES)
        return plan_text(plan, "(ROW(%s)::text COLLATE \"C\")", phrase_columns(plan, binding, of));
    List list = {.separator = " || "};
    for (size_t i = 0; i < binding->shape->column_count; i++) {
        const TableColumn *column = binding->columns[i];
        list_add(&list, "%s", redshift_digest(plan, column, phrase_cell(plan, of, column)));
    }
    return plan_text(plan, "MD5(%s)", list_end(plan, &list));
}

/* Whether values that PostgreSQL takes for equal are also spelt alike, as 1.0 and 1.00 are not. */
static bool equality_is_exact(const TableColumn *column)
{
    TypeKind kind = column->type.kind;
    return column->known && (kind <= TYPE_BIGINT || (kind >= TYPE_VARCHAR && kind <= TYPE_UUID));
}

/* Printing values is slow, so it comes last. IS TRUE keeps the server to that order. */
static const char *same_row_on_postgres(Plan *plan, const Binding *binding, const char *a,
                                        const char *b)
{
    List tests = {.separator = " AND "};
    for (int printed = 0; printed <= 1; printed++)
        for (size_t i = 0; i < binding->shape->column_count; i++) {
            const TableColumn *column = binding->columns[i];
            bool is_text = column->type.kind == TYPE_VARCHAR || column->type.kind == TYPE_TEXT;
            if (column->computed || equality_is_exact(column) == printed)
                continue;
            const char *form = printed || is_text ? "::text COLLATE \"C\"" : "";
            list_add(&tests, "%s%s IS NOT DISTINCT FROM %s%s", phrase_cell(plan, a, column), form,
                     phrase_cell(plan, b, column), form);
        }
    const char *all = list_end(plan, &tests);
    return all == NULL ? "TRUE" : plan_text(plan, "((%s) IS TRUE)", all);
}

const char *phrase_same_row(Plan *plan, const Binding *binding, const char *a, const char *b)
{
    if (plan->engine == ENGINE_POSTGRES)
        return same_row_on_postgres(plan, binding, a, b);
    return plan_text(plan, "%s = %s", phrase_fingerprint(plan, binding, a),
                     phrase_fingerprint(plan, binding, b));
}

const char *phrase_assignments(Plan *plan, const Binding *binding, const char *of)
{
    List list = {.separator = ", "};
    for (size_t i = 0; i < binding->shape->column_count; i++) {
        const TableColumn *column = binding->columns[i];
        /* Equal keys of some types can still be spelt differently, as 1.0 and 1.00 are. */
        bool settled = shape_is_key(binding->shape, i) && column->type.kind <= TYPE_BIGINT;
        if (!column->computed && !settled)
            list_add(&list, "%s = %s", phrase_cell(plan, NULL, column),
                     phrase_cell(plan, of, column));
    }
    return list_end(plan, &list);
}

const char *phrase_insert(Plan *plan, const Binding *binding, const char *marks)
{
    return plan_text(plan, "INSERT INTO %s (%s%s)%s", binding->table->sql,
                     phrase_columns(plan, binding, NULL), marks,
                     plan->engine == ENGINE_POSTGRES ? " OVERRIDING SYSTEM VALUE" : "");
}

const char *phrase_cursor(Plan *plan, const Binding *binding, const char *of)
{
    int place = shape_find(binding->shape, binding->shape->cursor);
    const TableColumn *column = binding->columns[place];
    bool number_as_text = column->type.kind == TYPE_VARCHAR &&
                          binding->shape->columns[place].type.kind == TYPE_NUMERIC;
    return plan_text(plan, "%s%s", phrase_cell(plan, of, column),
                     number_as_text ? "::numeric(38,10)" : "");
}

const char *phrase_cursor_is_past(Plan *plan, const Binding *binding, const char *of, int64_t at)
{
    TypeKind kind = binding->columns[shape_find(binding->shape, binding->shape->cursor)]->type.kind;
    if (kind != TYPE_DATE && kind != TYPE_TIMESTAMP && kind != TYPE_TIMESTAMPTZ)
        return "TRUE";
    return plan_text(plan, "%s <= %s", phrase_cursor(plan, binding, of), phrase_time(plan, at));
}

const char *phrase_as_text(Plan *plan, const TableColumn *column, const char *value)
{
    bool redshift = plan->engine == ENGINE_REDSHIFT;
    TypeKind kind = column->type.kind;
    if (kind == TYPE_BOOLEAN)
        return plan_text(plan, "CASE WHEN %s THEN 't' WHEN NOT %s THEN 'f' END", value, value);
    if (kind == TYPE_BINARY)
        return plan_text(plan, redshift ? "TO_HEX(%s)" : "encode(%s, 'hex')", value);
    if (!redshift)
        return plan_text(plan, "%s::text", value);
    if (kind == TYPE_JSON)
        return plan_text(plan, "JSON_SERIALIZE(%s)", value);
    if (kind == TYPE_REDSHIFT && strcmp(column->type_name, "hllsketch") != 0)
        return plan_text(plan, "ST_AsEWKT(%s)", value);
    return kind == TYPE_VARCHAR ? value : plan_text(plan, "%s::varchar(65535)", value);
}

const char *phrase_value(Plan *plan, const TableColumn *column, const char *staged)
{
    const char *literal = plan_own(plan, sql_literal(plan->engine, staged));
    bool redshift = plan->engine == ENGINE_REDSHIFT;
    if (staged != NULL && column->type.kind == TYPE_BINARY)
        return plan_text(plan, redshift ? "FROM_HEX(%s)" : "decode(%s, 'hex')", literal);
    if (staged != NULL && column->type.kind == TYPE_JSON && redshift)
        return plan_text(plan, "JSON_PARSE(%s)", literal);
    return literal;
}

const char *phrase_time(Plan *plan, int64_t time)
{
    char text[TIME_TEXT_SIZE];
    return plan_text(plan, "'%s'::timestamptz", clock_format(time, text));
}
