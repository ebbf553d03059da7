#include "exporter/sources/odbc/statement.h"

#include "exporter/sources/odbc/fault.h"

#include <sqlucode.h>
#include <string.h>

#define NAME_SIZE 1024

static void *encode(const char *text, bool wide)
{
    if (text == NULL)
        return NULL;
    return wide ? (void *)g_utf8_to_utf16(text, -1, NULL, NULL, NULL) : g_strdup(text);
}

SQLRETURN statement_start(SQLHSTMT statement, const Question *question, bool wide)
{
    g_autofree void *sql = encode(question->sql, wide);
    g_autofree void *schema = encode(question->schema, wide);
    g_autofree void *table = encode(question->table, wide);
    SQLSMALLINT length = schema == NULL ? 0 : SQL_NTS;
    switch (question->ask) {
    case ASK_TABLES:
        return SQLTables(statement, NULL, 0, NULL, 0, NULL, 0, NULL, 0);
    case ASK_COLUMNS:
        return wide ? SQLColumnsW(statement, NULL, 0, schema, length, table, SQL_NTS, NULL, 0)
                    : SQLColumns(statement, NULL, 0, schema, length, table, SQL_NTS, NULL, 0);
    case ASK_PRIMARY_KEY:
        return wide ? SQLPrimaryKeysW(statement, NULL, 0, schema, length, table, SQL_NTS)
                    : SQLPrimaryKeys(statement, NULL, 0, schema, length, table, SQL_NTS);
    default:
        return wide ? SQLExecDirectW(statement, sql, SQL_NTS)
                    : SQLExecDirect(statement, sql, SQL_NTS);
    }
}

static char *text_attribute(SQLHSTMT statement, SQLUSMALLINT column, SQLUSMALLINT field, bool wide)
{
    SQLWCHAR text[NAME_SIZE + 1] = {0};
    SQLSMALLINT length = 0;
    SQLRETURN result =
        wide ? SQLColAttributeW(statement, column, field, text, 2 * NAME_SIZE, &length, NULL)
             : SQLColAttribute(statement, column, field, text, 2 * NAME_SIZE, &length, NULL);
    if (!SQL_SUCCEEDED(result))
        return NULL;
    return wide ? g_utf16_to_utf8(text, -1, NULL, NULL, NULL) : g_strdup((char *)text);
}

Block *statement_columns(SQLHSTMT statement, bool wide, Error *err)
{
    g_autoptr(Block) block = block_new(COLUMNS_COUNT);
    SQLSMALLINT count = 0;
    SQLNumResultCols(statement, &count);
    for (SQLUSMALLINT column = 1; column <= count; column++) {
        SQLSMALLINT type = 0;
        SQLSMALLINT scale = 0;
        SQLULEN size = 0;
        if (!SQL_SUCCEEDED(
                SQLDescribeCol(statement, column, NULL, 0, NULL, &type, &size, &scale, NULL))) {
            odbc_fault(SQL_HANDLE_STMT, statement, err);
            return NULL;
        }
        SQLLEN is_unsigned = SQL_FALSE;
        if (type == SQL_SMALLINT || type == SQL_INTEGER || type == SQL_BIGINT)
            SQLColAttribute(statement, column, SQL_DESC_UNSIGNED, NULL, 0, NULL, &is_unsigned);
        g_autofree char *type_name = text_attribute(statement, column, SQL_DESC_TYPE_NAME, wide);
        char *cells[COLUMNS_COUNT] = {
            [CATALOG_COLUMN] = text_attribute(statement, column, SQL_DESC_NAME, wide),
            [COLUMNS_SQL_TYPE] = g_strdup_printf("%d", type),
            [COLUMNS_TYPE_NAME] = g_strconcat(type_name, is_unsigned ? " unsigned" : "", NULL),
            [COLUMNS_SIZE] = g_strdup_printf("%lu", size),
            [COLUMNS_SCALE] = g_strdup_printf("%d", scale),
        };
        for (size_t i = 0; i < COLUMNS_COUNT; i++) {
            block_add(block, cells[i], cells[i] == NULL ? 0 : strlen(cells[i]));
            g_free(cells[i]);
        }
    }
    return g_steal_pointer(&block);
}
