/*
 * SQLite keeps any value in any column, and its driver rounds floats and stops at a NUL. So each
 * value is selected as a letter for its storage class and then its exact text.
 */
#include "exporter/sources/odbc/dialect.h"
#include "exporter/sources/odbc/value.h"

#include <math.h>
#include <string.h>

#define EXACT_IN_A_DOUBLE (INT64_C(1) << 53)

static char *columns_sql(G_GNUC_UNUSED const OdbcSource *odbc, const SourceTable *table)
{
    /* The driver's own list leaves generated columns out. */
    GString *sql = g_string_new("SELECT name, type, 0, 0, 0, 0, pk FROM pragma_table_xinfo(");
    odbc_append_text(sql, table->name);
    g_string_append(sql, ") WHERE hidden <> 1 ORDER BY cid");
    return g_string_free(sql, false);
}

static bool can_check(const Type *type)
{
    return type->kind != TYPE_REAL && type->kind != TYPE_MONEY && type->kind < TYPE_JSON &&
           !type_is_text(type) && (type->kind != TYPE_NUMERIC || type->scale >= 0);
}

/* Follows SQLite's own rules for a column's affinity, which look for these words in this order. */
static void classify(const ColumnFacts *facts, const Type *wanted, Type *type)
{
    static const TypeRule rules[] = {
        {"int", "bigint"},
        {"char|clob|text", "text"},
        {"blob|binary", "bytea"},
        {"real|floa|doub", "float8"},
        {"^bool|^bit$", "boolean"},
        {"timestamptz|with time zone|offset", "timestamptz"},
        {"datetime|timestamp", "timestamp"},
        {"^date$", "date"},
        {"^time$", "time"},
        {"^(numeric|decimal|number|money)", "numeric"},
        {"", "text"},
    };
    if (wanted != NULL) {
        *type = can_check(wanted) ? *wanted : type_named("text");
        return;
    }
    const TypeRule *rule = rules;
    while (!g_regex_match_simple(rule->names, facts->type_name, G_REGEX_RAW, 0))
        rule++;
    bool has_precision = strcmp(rule->type, "numeric") == 0 && type_parse(facts->type_name, type) &&
                         type->kind == TYPE_NUMERIC && type->size > 0 && type->scale >= 0 &&
                         type->scale <= type->size;
    if (!has_precision)
        *type = type_named(rule->type);
}

static void append_reading(GString *sql, G_GNUC_UNUSED const SourceColumn *column,
                           const char *operand)
{
    g_autoptr(GString) reading = g_string_new(
        "CASE typeof(@) WHEN 'integer' THEN 'i' || @ WHEN 'real' THEN 'r' || printf('%!.20e', @)"
        " WHEN 'blob' THEN 'b' || hex(@) WHEN 'text' THEN CASE WHEN instr(@, char(0)) = 0"
        " THEN 't' || @ WHEN hex('a') = '61' THEN 'n' || hex(@) ELSE 'w' END END");
    g_string_replace(reading, "@", operand, 0);
    g_string_append(sql, reading->str);
}

static const char *unpack_number(const Type *type, bool is_integer, Cell *value, GString *room)
{
    const char *found = is_integer ? "an integer" : "a floating-point number";
    double number = g_ascii_strtod(value->data, NULL);
    if (type->kind == TYPE_DOUBLE) {
        int64_t integer = is_integer ? g_ascii_strtoll(value->data, NULL, 10) : 0;
        if (integer > EXACT_IN_A_DOUBLE || integer < -EXACT_IN_A_DOUBLE)
            return found;
        g_string_append_len(room, (const char *)&number, sizeof number);
    } else if (type->kind > TYPE_TEXT) {
        return found;
    } else if (is_integer) {
        return NULL;
    } else {
        append_float(room, number, false, !type_is_text(type));
        /* As text, it must not pass for the integer of that value. */
        if (type_is_text(type) && isfinite(number) && strpbrk(room->str, ".e") == NULL)
            g_string_append(room, ".0");
    }
    *value = cell_of(room->str, room->len);
    return NULL;
}

static const char *unpack(const Type *type, Cell *value, GString *room)
{
    char class = *value->data;
    *value = cell_of(value->data + 1, value->size - 1);
    g_string_truncate(room, 0);
    if (class == 'i' || class == 'r')
        return unpack_number(type, class == 'i', value, room);
    if (class == 'w')
        return "UTF-16 text with a NUL";
    if (class == 'b' ? type->kind != TYPE_BINARY
                     : type->kind == TYPE_BINARY || type->kind == TYPE_DOUBLE)
        return class == 'b' ? "a blob" : "text";
    if (class == 't')
        return NULL;
    if (class == 'b')
        g_string_ascii_down(g_string_append_len(room, value->data, value->size));
    for (size_t i = 0; class == 'n' && i + 1 < value->size; i += 2)
        g_string_append_c(room, (char)(g_ascii_xdigit_value(value->data[i]) * 16 +
                                       g_ascii_xdigit_value(value->data[i + 1])));
    *value = cell_of(room->str, room->len);
    return NULL;
}

/* Times are text in several spellings, which do not sort together. */
static const char *comparer(const SourceColumn *column)
{
    TypeKind kind = column->column.type.kind;
    bool is_time = kind == TYPE_DATE || kind == TYPE_TIMESTAMP || kind == TYPE_TIMESTAMPTZ;
    return is_time || type_is_text(&column->column.type) ? "julianday" : NULL;
}

static void append_value(GString *sql, const SourceColumn *column, const char *value)
{
    g_autofree char *zoned = g_strconcat(value, g_str_has_suffix(value, "+00") ? ":00" : "", NULL);
    odbc_append_standard_value(sql, column, zoned);
}

/* The snapshot starts at the first read. */
static bool begin(OdbcSource *odbc, Error *err)
{
    return link_execute(odbc->link, "BEGIN", err) &&
           link_execute(odbc->link, "SELECT count(*) FROM sqlite_master", err);
}

/* There is one writer at a time, so commits come in the order of their writes. */
static bool open_transactions(G_GNUC_UNUSED OdbcSource *odbc, char ***names,
                              G_GNUC_UNUSED Error *err)
{
    *names = g_new0(char *, 1);
    return true;
}

const Dialect sqlite_dialect = {
    .product = "^SQLite",
    .speaks_utf8 = true,
    .tables_sql = "SELECT '', '', name, type, 0 FROM sqlite_master"
                  " WHERE substr(name, 1, 7) <> 'sqlite_' ORDER BY name",
    .columns_sql = columns_sql,
    .lists_key = true,
    .classify = classify,
    .append_reading = append_reading,
    .unpack = unpack,
    .comparer = comparer,
    .append_value = append_value,
    .begin = begin,
    .end = (const char *const[]){"COMMIT", NULL},
    .open_transactions = open_transactions,
};
