#include "common/batch/type.h"

#include "common/batch/fit.h"

#include <stdlib.h>
#include <string.h>

#define REDSHIFT_MAX_BINARY 16777216
#define REDSHIFT_MAX_DIGITS 38

struct TypeName {
    const char *name;
    TypeKind kind;
    const char *aliases;  /* each between bars */
    const char *postgres; /* where PostgreSQL has no type of this name */
    int width;            /* the most bytes of its text, where Redshift keeps it as VARCHAR */
    bool no_equality;
};

static const TypeName names[] = {
    {.name = "boolean", .kind = TYPE_BOOLEAN, .aliases = "|bool|"},
    {.name = "smallint", .kind = TYPE_SMALLINT, .aliases = "|int2|"},
    {.name = "integer", .kind = TYPE_INTEGER, .aliases = "|int|int4|"},
    {.name = "bigint", .kind = TYPE_BIGINT, .aliases = "|int8|"},
    {.name = "real", .kind = TYPE_REAL, .aliases = "|float4|"},
    {.name = "double precision", .kind = TYPE_DOUBLE, .aliases = "|float8|float|"},
    {.name = "numeric", .kind = TYPE_NUMERIC, .aliases = "|decimal|"},
    {.name = "money", .kind = TYPE_MONEY},
    {.name = "char", .kind = TYPE_CHAR, .aliases = "|character|nchar|"},
    {.name = "bpchar", .kind = TYPE_CHAR},
    {.name = "varchar", .kind = TYPE_VARCHAR, .aliases = "|character varying|nvarchar|"},
    {.name = "text", .kind = TYPE_TEXT},
    {.name = "bytea", .kind = TYPE_BINARY},
    {.name = "varbyte",
     .kind = TYPE_BINARY,
     .aliases = "|varbinary|binary varying|",
     .postgres = "bytea"},
    {.name = "date", .kind = TYPE_DATE},
    {.name = "time", .kind = TYPE_TIME, .aliases = "|time without time zone|"},
    {.name = "timestamp", .kind = TYPE_TIMESTAMP, .aliases = "|timestamp without time zone|"},
    {.name = "timestamptz", .kind = TYPE_TIMESTAMPTZ, .aliases = "|timestamp with time zone|"},
    {.name = "uuid", .kind = TYPE_UUID, .width = 36},
    {.name = "json", .kind = TYPE_JSON, .no_equality = true},
    {.name = "jsonb", .kind = TYPE_JSON},
    {.name = "super", .kind = TYPE_JSON, .postgres = "jsonb"},
    {.name = "geometry", .kind = TYPE_REDSHIFT, .postgres = "text"},
    {.name = "geography", .kind = TYPE_REDSHIFT, .postgres = "text"},
    {.name = "hllsketch", .kind = TYPE_REDSHIFT, .postgres = "text"},
    {.name = "timetz", .kind = TYPE_OTHER, .aliases = "|time with time zone|", .width = 32},
    {.name = "interval",
     .kind = TYPE_OTHER,
     .aliases = "|interval year|interval month|interval day|interval hour|interval minute|"
                "interval second|interval day to hour|interval day to minute|"
                "interval hour to minute|interval hour to second|interval minute to second|",
     .width = 96,
     .no_equality = true},
    {.name = "interval year to month", .kind = TYPE_OTHER, .width = 96, .no_equality = true},
    {.name = "interval day to second", .kind = TYPE_OTHER, .width = 96, .no_equality = true},
    {.name = "inet", .kind = TYPE_OTHER, .width = 64},
    {.name = "cidr", .kind = TYPE_OTHER, .width = 64},
    {.name = "macaddr", .kind = TYPE_OTHER, .width = 32},
    {.name = "macaddr8", .kind = TYPE_OTHER, .width = 32},
    {.name = "bit", .kind = TYPE_OTHER},
    {.name = "\"bit\"", .kind = TYPE_OTHER},
    {.name = "varbit", .kind = TYPE_OTHER, .aliases = "|bit varying|"},
    {.name = "\"char\"", .kind = TYPE_OTHER, .width = 4},
    {.name = "name", .kind = TYPE_OTHER, .width = 256},
    {.name = "oid", .kind = TYPE_OTHER, .width = 16},
    {.name = "tid", .kind = TYPE_OTHER, .width = 32},
    {.name = "xid", .kind = TYPE_OTHER, .width = 16, .no_equality = true},
    {.name = "xid8", .kind = TYPE_OTHER, .width = 32},
    {.name = "cid", .kind = TYPE_OTHER, .width = 16, .no_equality = true},
    {.name = "pg_lsn", .kind = TYPE_OTHER, .width = 32},
    {.name = "pg_snapshot", .kind = TYPE_OTHER, .no_equality = true},
    {.name = "txid_snapshot", .kind = TYPE_OTHER, .no_equality = true},
    {.name = "tsvector", .kind = TYPE_OTHER},
    {.name = "tsquery", .kind = TYPE_OTHER},
    {.name = "xml", .kind = TYPE_OTHER, .no_equality = true},
    {.name = "jsonpath", .kind = TYPE_OTHER, .no_equality = true},
    {.name = "point", .kind = TYPE_OTHER, .no_equality = true},
    {.name = "line", .kind = TYPE_OTHER, .no_equality = true},
    {.name = "lseg", .kind = TYPE_OTHER, .no_equality = true},
    {.name = "box", .kind = TYPE_OTHER, .no_equality = true},
    {.name = "path", .kind = TYPE_OTHER, .no_equality = true},
    {.name = "polygon", .kind = TYPE_OTHER, .no_equality = true},
    {.name = "circle", .kind = TYPE_OTHER, .no_equality = true},
    {.name = "int4range", .kind = TYPE_OTHER},
    {.name = "int8range", .kind = TYPE_OTHER},
    {.name = "numrange", .kind = TYPE_OTHER},
    {.name = "tsrange", .kind = TYPE_OTHER},
    {.name = "tstzrange", .kind = TYPE_OTHER},
    {.name = "daterange", .kind = TYPE_OTHER},
    {.name = "int4multirange", .kind = TYPE_OTHER},
    {.name = "int8multirange", .kind = TYPE_OTHER},
    {.name = "nummultirange", .kind = TYPE_OTHER},
    {.name = "tsmultirange", .kind = TYPE_OTHER},
    {.name = "tstzmultirange", .kind = TYPE_OTHER},
    {.name = "datemultirange", .kind = TYPE_OTHER},
};

static const TypeName *find_name(const char *name)
{
    g_autofree char *barred = g_strconcat("|", name, "|", NULL);
    for (const TypeName *known = names; known < names + G_N_ELEMENTS(names); known++)
        if (strcmp(known->name, name) == 0 ||
            (known->aliases != NULL && !strchr(name, '|') && strstr(known->aliases, barred)))
            return known;
    return NULL;
}

static bool parse_modifier(char *text, int least, int *value)
{
    gint64 number = 0;
    if (!g_ascii_string_to_signed(g_strstrip(text), 10, least, INT32_MAX / 4, &number, NULL))
        return false;
    *value = (int)number;
    return true;
}

/* Reads "(size[, scale])" and blanks it out, since it may stand in the middle of a name. */
static bool take_modifiers(char *text, Type *type)
{
    char *open = strchr(text, '(');
    char *close = open == NULL ? NULL : strchr(open, ')');
    if (close == NULL)
        return open == NULL;
    g_autofree char *inside = g_strstrip(g_strndup(open + 1, (size_t)(close - open - 1)));
    memset(open, ' ', (size_t)(close - open + 1));
    if (strcmp(inside, "max") == 0)
        return true;
    char *comma = strchr(inside, ',');
    if (comma != NULL)
        *comma = '\0';
    return parse_modifier(inside, 0, &type->size) &&
           (comma == NULL || parse_modifier(comma + 1, -1000, &type->scale));
}

static void squeeze_blanks(char *text)
{
    char *out = text;
    for (const char *in = g_strstrip(text); *in != '\0'; in++)
        if (*in != ' ' || in[1] != ' ')
            *out++ = *in;
    *out = '\0';
}

bool type_parse(const char *text, Type *type)
{
    *type = (Type){.size = TYPE_NO_SIZE};
    g_autofree char *name = g_strstrip(g_ascii_strdown(text, -1));
    while (g_str_has_suffix(name, "[]")) {
        name[strlen(name) - 2] = '\0';
        type->array = true;
    }
    if (!take_modifiers(name, type))
        return false;
    squeeze_blanks(name);
    type->name = find_name(name);
    if (type->name == NULL || (type->scale != 0 && type->name->kind != TYPE_NUMERIC))
        return false;
    type->kind = type->array ? TYPE_OTHER : type->name->kind;
    return true;
}

Type type_named(const char *text)
{
    Type type;
    if (!type_parse(text, &type))
        abort();
    return type;
}

Type type_element(const Type *type)
{
    Type element = *type;
    element.array = false;
    element.kind = type->name->kind;
    return element;
}

bool type_is(const Type *type, const char *name)
{
    return !type->array && strcmp(type->name->name, name) == 0;
}

bool type_equal(const Type *a, const Type *b)
{
    return a->name == b->name && a->size == b->size && a->scale == b->scale &&
           a->array == b->array && a->in_bytes == b->in_bytes;
}

bool type_widens(const Type *from, const Type *to)
{
    if (type_equal(from, to))
        return true;
    bool roomier =
        to->size == TYPE_NO_SIZE || (from->size != TYPE_NO_SIZE && to->size >= from->size);
    switch (from->kind) {
    case TYPE_SMALLINT:
    case TYPE_INTEGER:
        return to->kind == TYPE_INTEGER || to->kind == TYPE_BIGINT;
    case TYPE_VARCHAR:
    case TYPE_TEXT:
        return (to->kind == TYPE_VARCHAR || to->kind == TYPE_TEXT) && roomier;
    case TYPE_NUMERIC:
        return to->kind == TYPE_NUMERIC && roomier &&
               (to->size == TYPE_NO_SIZE || to->scale == from->scale);
    case TYPE_TIME:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
    case TYPE_BINARY:
        return to->name == from->name && !to->array && roomier;
    default:
        return false;
    }
}

bool type_has_equality(const Type *type)
{
    return !type->name->no_equality;
}

char *type_text(const Type *type)
{
    GString *text = g_string_new(type->name->name);
    if (type->size != TYPE_NO_SIZE && type->name->kind == TYPE_NUMERIC)
        g_string_append_printf(text, "(%d,%d)", type->size, type->scale);
    else if (type->size != TYPE_NO_SIZE)
        g_string_append_printf(text, "(%d)", type->size);
    if (type->array)
        g_string_append(text, "[]");
    return g_string_free(text, false);
}

char *type_for_postgres(const Type *type)
{
    return type->name->postgres != NULL ? g_strdup(type->name->postgres) : type_text(type);
}

static Type redshift_type(const char *name, int size, int scale)
{
    Type type = type_named(name);
    type.size = size;
    type.scale = scale;
    type.in_bytes = true;
    return type;
}

static Type redshift_varchar(int bytes)
{
    return redshift_type("varchar",
                         bytes > 0 ? MIN(bytes, REDSHIFT_MAX_STRING) : REDSHIFT_MAX_STRING, 0);
}

static Type redshift_numeric(const Type *type)
{
    int scale = MAX(type->scale, 0);
    int digits = MAX(type->size - type->scale, 0) + scale;
    if (type->size == TYPE_NO_SIZE || digits > REDSHIFT_MAX_DIGITS || scale >= REDSHIFT_MAX_DIGITS)
        return redshift_varchar(0);
    /* Redshift keeps 19 digits in 64 bits, which do not hold them all. */
    return redshift_type("numeric", digits == 19 && !type->in_bytes ? 20 : digits, scale);
}

static bool redshift_has_other(const Type *type)
{
    const char *name = type->name->name;
    return type->in_bytes && !type->array &&
           (strcmp(name, "timetz") == 0 || g_str_has_prefix(name, "interval "));
}

Type type_on_redshift(const Type *type)
{
    switch (type->kind) {
    case TYPE_NUMERIC:
        return redshift_numeric(type);
    case TYPE_MONEY:
        return redshift_type("numeric", 20, 2);
    case TYPE_CHAR:
    case TYPE_VARCHAR:
    case TYPE_TEXT:
        if (type->kind == TYPE_CHAR && type->in_bytes && type->size > 0)
            return *type;
        return redshift_varchar(type->in_bytes ? type->size : 4 * type->size);
    case TYPE_BINARY:
        return redshift_type("varbyte", type->size > 0 ? type->size : REDSHIFT_MAX_BINARY, 0);
    case TYPE_JSON:
        return redshift_type("super", TYPE_NO_SIZE, 0);
    case TYPE_UUID:
    case TYPE_OTHER:
        if (!redshift_has_other(type))
            return redshift_varchar(type->array ? 0 : type->name->width);
        break;
    default:
        break;
    }
    return redshift_type(type->name->name, TYPE_NO_SIZE, 0);
}
