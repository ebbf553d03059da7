/* Chooses the type that each of a source's columns is staged as. */
#include "exporter/sources/odbc/dialect.h"

#include <string.h>

#define LONGEST_SIZED 65535
#define MOST_DIGITS 1000
#define UNSIGNED " unsigned"

bool type_is_text(const Type *type)
{
    return type->kind == TYPE_CHAR || type->kind == TYPE_VARCHAR || type->kind == TYPE_TEXT;
}

char *const *odbc_key_names(const SourceTable *table)
{
    return table->rule.key != NULL ? table->rule.key : table->key;
}

bool odbc_is_key(const SourceTable *table, const char *column)
{
    for (char *const *name = odbc_key_names(table); name != NULL && *name != NULL; name++)
        if (g_ascii_strcasecmp(*name, column) == 0)
            return true;
    return false;
}

static const char *standard_type(const ColumnFacts *facts)
{
    /* ODBC has no time zones, so a driver drops them. */
    if (g_regex_match_simple("^time.*(tz|zone)", facts->type_name, G_REGEX_RAW, 0))
        return NULL;
    static const struct {
        int code;
        const char *type;
    } types[] = {
        {SQL_BIT, "boolean"},         {SQL_TINYINT, "smallint"},
        {SQL_SMALLINT, "smallint"},   {SQL_INTEGER, "integer"},
        {SQL_BIGINT, "bigint"},       {SQL_REAL, "real"},
        {SQL_FLOAT, "float8"},        {SQL_DOUBLE, "float8"},
        {SQL_NUMERIC, "numeric"},     {SQL_DECIMAL, "numeric"},
        {SQL_CHAR, "char"},           {SQL_WCHAR, "char"},
        {SQL_VARCHAR, "varchar"},     {SQL_WVARCHAR, "varchar"},
        {SQL_LONGVARCHAR, "text"},    {SQL_WLONGVARCHAR, "text"},
        {SQL_BINARY, "varbyte"},      {SQL_VARBINARY, "varbyte"},
        {SQL_LONGVARBINARY, "bytea"}, {SQL_TYPE_DATE, "date"},
        {SQL_TYPE_TIME, "time"},      {SQL_TYPE_TIMESTAMP, "timestamp"},
        {SQL_GUID, "uuid"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (types[i].code == facts->sql_type)
            return types[i].type;
    return NULL;
}

static const char *type_by_name(const TypeRule *rule, const char *name, int64_t size)
{
    g_autofree char *sized = g_strdup_printf("%s(%" G_GINT64_FORMAT ")", name, size);
    while (rule->names != NULL && !is_among(sized, rule->names) && !is_among(name, rule->names))
        rule++;
    return rule->type;
}

static Type with_size(const char *name, const ColumnFacts *facts)
{
    Type type = type_named(name);
    bool is_string = is_among(name, "|char|varchar|varbyte|");
    if (is_string && (facts->size <= 0 || facts->size > LONGEST_SIZED))
        return type_named(type.kind == TYPE_BINARY ? "bytea" : "text");
    if (is_string)
        type.size = (int)facts->size;
    if (strcmp(name, "numeric") == 0 && facts->size > 0 && facts->size <= MOST_DIGITS &&
        facts->scale >= 0 && facts->scale <= facts->size) {
        type.size = (int)facts->size;
        type.scale = (int)facts->scale;
    }
    return type;
}

static const char *for_unsigned(const char *declared, const char *name)
{
    if (name == NULL || is_among(declared, "|tinyint|mediumint|"))
        return name;
    return strcmp(name, "smallint") == 0  ? "integer"
           : strcmp(name, "integer") == 0 ? "bigint"
           : strcmp(name, "bigint") == 0  ? "numeric(20,0)"
                                          : name;
}

static bool find_wanted(const TableRule *rule, const char *column, Type *wanted)
{
    bool found = false;
    for (char *const *pair = rule->types; pair != NULL && *pair != NULL; pair += 2)
        if (g_ascii_strcasecmp(pair[0], column) == 0)
            found = type_parse(pair[1], wanted);
    return found;
}

/* Whether to take the source's own text, which loses nothing that the type has no room for. */
static bool is_read_as_text(const SourceTable *table, const ColumnFacts *facts, const char *name,
                            const Type *wanted)
{
    bool is_time = name != NULL && is_among(name, "|date|time|timestamp|timestamptz|");
    /* Two keys may differ in the seventh digit alone. */
    if (is_time && facts->scale > 6 && odbc_is_key(table, facts->name))
        return true;
    return (name == NULL || is_time) && wanted != NULL &&
           (type_is_text(wanted) || wanted->kind == TYPE_OTHER);
}

SourceColumn *odbc_add_column(const Dialect *dialect, SourceTable *table, const ColumnFacts *facts)
{
    Type type;
    Type override;
    const Type *wanted = find_wanted(&table->rule, facts->name, &override) ? &override : NULL;
    if (dialect->classify != NULL) {
        dialect->classify(facts, wanted, &type);
        return source_table_add_column(table, facts->name, type, facts->type_name);
    }
    const char *sign = strstr(facts->type_name, UNSIGNED);
    g_autofree char *declared =
        g_strndup(facts->type_name, strlen(facts->type_name) - (sign == NULL ? 0 : strlen(sign)));
    const char *name = dialect->types != NULL ? type_by_name(dialect->types, declared, facts->size)
                                              : standard_type(facts);
    if (sign != NULL)
        name = for_unsigned(declared, name);
    if (is_read_as_text(table, facts, name, wanted))
        name = name != NULL ? "varchar(48)" : "text";
    /* An unknown driver may understate a length or a precision. */
    if (dialect->types == NULL && wanted != NULL && type_is_text(wanted) && name != NULL &&
        is_among(name, "|varchar|numeric|"))
        name = "text";
    SourceColumn *column = source_table_add_column(
        table, facts->name, with_size(name == NULL ? "text" : name, facts), declared);
    if (name == NULL)
        column->refusal = g_strdup_printf("has the type %s, which redferry does not know; types = "
                                          "{ %s = \"text\"; } takes its text",
                                          declared, facts->name);
    return column;
}
