#include "common/checksum/sum_sql.h"

#include "common/batch/fit.h"
#include "common/checksum/form.h"

#include <inttypes.h>

/* Brackets around this many cells keep a wide table's expression shallow. */
#define GROUP_SIZE 40

typedef struct {
    bool redshift;
    GPtrArray *memory;
} Writer;

static const char *G_GNUC_PRINTF(2, 3) text(const Writer *writer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *result = g_strdup_vprintf(format, args);
    va_end(args);
    g_ptr_array_add(writer->memory, result);
    return result;
}

/* PostgreSQL's casts to text respell some types, and CONCAT does not. */
static const char *as_text(const Writer *writer, const StoredColumn *column)
{
    const char *cell = column->sql;
    switch (column->type.kind) {
    case TYPE_BOOLEAN:
        return text(writer, "CASE WHEN %s THEN 't' WHEN NOT %s THEN 'f' END", cell, cell);
    case TYPE_VARCHAR:
        return cell;
    case TYPE_CHAR:
        return text(writer, "RTRIM(%s)", cell);
    case TYPE_MONEY:
        return text(writer, "%s::numeric::text", cell);
    case TYPE_JSON:
        return text(writer, writer->redshift ? "JSON_SERIALIZE(%s)" : "%s::text", cell);
    default:
        return text(writer, writer->redshift ? "%s::varchar(256)" : "CONCAT(%s)", cell);
    }
}

static const char *digest(const Writer *writer, const char *value)
{
    return text(writer, writer->redshift ? "MD5(%s)" : "MD5(CONVERT_TO(%s, 'UTF8'))", value);
}

static const char *without_zeroes(const Writer *writer, const char *value)
{
    return text(writer, "CASE WHEN STRPOS(%s, '.') > 0 THEN RTRIM(RTRIM(%s, '0'), '.') ELSE %s END",
                value, value, value);
}

/* The engines print floats differently, but both scale one by a power of two exactly. */
static const char *float_form(const Writer *writer, const char *cell, Form form)
{
    const char *value = text(writer, form == FORM_REAL ? "%s::float4::float8" : "%s::float8", cell);
    const char *exponent = text(
        writer, "GREATEST(LEAST(FLOOR(LN(NULLIF(ABS(%s), 0)) / LN(2::float8) + %s), 1023), -1022)",
        value, G_STRINGIFY(EXPONENT_SHIFT));
    return text(writer,
                "CASE WHEN %s = 0 THEN '0' WHEN ABS(%s) < 'Infinity'::float8"
                " THEN (%s / POWER(2::float8, %s) * POWER(2::float8, %d))::bigint::varchar || 'e'"
                " || %s::int::varchar ELSE LOWER(LEFT(%s::varchar, 3)) END",
                value, value, value, exponent, MANTISSA_BITS, exponent, value);
}

/* Redshift alone: the bytes of a value that may be too long for a string, or NULL. */
static const char *bytes_of(const Writer *writer, const StoredColumn *column)
{
    switch (column->type.kind) {
    case TYPE_BINARY:
        return column->sql;
    case TYPE_REDSHIFT:
        return text(writer, "ST_AsEWKB(%s)", column->sql);
    case TYPE_JSON:
        return text(writer, "JSON_SERIALIZE_TO_VARBYTE(%s)", column->sql);
    default:
        return NULL;
    }
}

static const char *hex_chunk(const Writer *writer, const char *bytes, int64_t start)
{
    return text(writer, "TO_HEX(SUBSTRING(%s, %" PRId64 ", %d))", bytes, start + 1, CHUNK_BYTES);
}

static const char *in_chunks(const Writer *writer, const StoredColumn *column, int limit,
                             const char *if_short)
{
    if (column->longest <= limit)
        return if_short;
    const char *bytes = bytes_of(writer, column);
    g_autoptr(GString) chunks = g_string_new("''");
    for (int64_t start = 0; start < column->longest; start += CHUNK_BYTES)
        g_string_append_printf(
            chunks, " || CASE WHEN OCTET_LENGTH(%s) > %" PRId64 " THEN MD5(%s) ELSE '' END", bytes,
            start, hex_chunk(writer, bytes, start));
    return text(writer, "CASE WHEN OCTET_LENGTH(%s) > %d THEN MD5(%s) ELSE %s END", bytes, limit,
                chunks->str, if_short);
}

static const char *binary_form(const Writer *writer, const StoredColumn *column, bool for_bucket)
{
    const char *bytes = writer->redshift ? bytes_of(writer, column) : NULL;
    if (bytes != NULL) {
        const char *first = text(writer, "MD5(%s)", hex_chunk(writer, bytes, 0));
        return for_bucket ? first : in_chunks(writer, column, CHUNK_BYTES, first);
    }
    const char *hex = column->type.kind == TYPE_BINARY
                          ? text(writer, "ENCODE(%s, 'hex')", column->sql)
                          : text(writer, "LOWER(%s)", column->sql);
    return text(writer, "MD5(%s)",
                for_bucket ? text(writer, "LEFT(%s, %d)", hex, 2 * CHUNK_BYTES) : hex);
}

static const char *value_form(const Writer *writer, const StoredColumn *column, Form form,
                              bool for_bucket)
{
    const char *value = as_text(writer, column);
    switch (form) {
    case FORM_PRESENCE:
        return "'?'";
    case FORM_BOOLEAN:
        return value;
    case FORM_NUMBER:
        return column->type.kind <= TYPE_BIGINT ? value : without_zeroes(writer, value);
    case FORM_LONG_NUMBER:
        return digest(writer, without_zeroes(writer, value));
    case FORM_REAL:
    case FORM_DOUBLE:
        return float_form(writer, column->sql, form);
    case FORM_MOMENT:
        return text(writer, "REPLACE(%s, ' 00:00:00', '')",
                    without_zeroes(writer, text(writer, "REPLACE(%s, '+00', '')", value)));
    case FORM_UUID:
        return text(writer, "LOWER(%s)", value);
    case FORM_PADDED:
        return digest(writer, text(writer, "RTRIM(%s)", value));
    case FORM_BINARY:
        return binary_form(writer, column, for_bucket);
    case FORM_JSON:
        /* SUPER does not tell JSON's null from SQL's. */
        if (writer->redshift)
            return in_chunks(writer, column, REDSHIFT_MAX_STRING,
                             text(writer, "COALESCE(MD5(NULLIF(%s, 'null')), '-')", value));
        return digest(writer, value);
    default:
        return digest(writer, value);
    }
}

/* The first hex digits of the MD5 of a row's cells, as a number. */
static const char *hash_of(const Writer *writer, const StoredRows *rows, bool for_bucket)
{
    g_autoptr(GString) cells = g_string_new("(''");
    for (size_t i = 0; i < rows->shape->column_count; i++) {
        if (for_bucket && !form_picks_bucket(rows->shape, i))
            continue;
        const StoredColumn *column = &rows->columns[i];
        g_string_append_printf(
            cells, "%s || CASE WHEN %s IS NULL THEN '-' ELSE %s END || ','",
            i % GROUP_SIZE == GROUP_SIZE - 1 ? ") || (''" : "", column->sql,
            value_form(writer, column, form_of(&rows->shape->columns[i]), for_bucket));
    }
    int digits = for_bucket ? BUCKET_DIGITS : SUM_DIGITS;
    const char *hex = text(writer, "LEFT(MD5(%s)), %d)", cells->str, digits);
    return writer->redshift ? text(writer, "STRTOL(%s, 16)", hex)
                            : text(writer, "('x' || %s)::bit(%d)::bigint", hex, 4 * digits);
}

char *stored_in_scope(const StoredRows *rows, const Scope *scope)
{
    g_autoptr(GPtrArray) memory = g_ptr_array_new_with_free_func(g_free);
    const Writer writer = {rows->engine == ENGINE_REDSHIFT, memory};
    g_autoptr(GString) chosen = g_string_new(NULL);
    for (size_t i = 0; i < scope->bucket_count; i++)
        if (scope->chosen[i])
            g_string_append_printf(chosen, "%s%zu", chosen->len > 0 ? ", " : "", i);
    return g_strdup_printf("%s %% %zu IN (%s)", hash_of(&writer, rows, true), scope->bucket_count,
                           chosen->str);
}

bool stored_measure_longest(Db *db, StoredRows *rows, const char *from, bool with_json, Error *err)
{
    g_autoptr(GPtrArray) memory = g_ptr_array_new_with_free_func(g_free);
    const Writer writer = {true, memory};
    for (size_t i = 0; rows->engine == ENGINE_REDSHIFT && i < rows->shape->column_count; i++) {
        StoredColumn *column = &rows->columns[i];
        Form form = form_of(&rows->shape->columns[i]);
        const char *bytes = bytes_of(&writer, column);
        if (bytes == NULL || !(form == FORM_BINARY || (form == FORM_JSON && with_json)))
            continue;
        g_autoptr(PGresult) result =
            db_query(db, text(&writer, "SELECT MAX(OCTET_LENGTH(%s))%s", bytes, from), err);
        if (result == NULL)
            return false;
        column->longest = db_int(result, 0, 0);
    }
    return true;
}

static uint64_t wrapped(const char *digits)
{
    uint64_t number = 0;
    for (; g_ascii_isdigit(*digits); digits++)
        number = number * 10 + (uint64_t)(*digits - '0');
    return number;
}

Bucket *stored_sum(Db *db, const StoredRows *rows, const char *from, size_t count, Error *err)
{
    g_autoptr(GPtrArray) memory = g_ptr_array_new_with_free_func(g_free);
    const Writer writer = {rows->engine == ENGINE_REDSHIFT, memory};
    const char *sql =
        text(&writer,
             "SELECT bucket, COUNT(*), SUM(row_hash::decimal(20, 0)) FROM (SELECT %s %% %zu"
             " AS bucket, %s AS row_hash%s) AS hashes GROUP BY bucket",
             hash_of(&writer, rows, true), count, hash_of(&writer, rows, false), from);
    g_autoptr(PGresult) result = db_query(db, sql, err);
    if (result == NULL)
        return NULL;
    Bucket *buckets = g_new0(Bucket, count);
    for (int row = 0; row < PQntuples(result); row++)
        buckets[(size_t)db_int(result, row, 0) % count] =
            (Bucket){(uint64_t)db_int(result, row, 1), wrapped(PQgetvalue(result, row, 2))};
    return buckets;
}
