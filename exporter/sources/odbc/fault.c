#include "exporter/sources/odbc/fault.h"

#include <odbcinst.h>
#include <string.h>

#define MOST_RECORDS 8

typedef struct {
    char state[SQL_SQLSTATE_SIZE + 1];
    SQLINTEGER native;
    char text[700];
} Record;

static bool read_record(SQLSMALLINT kind, SQLHANDLE handle, SQLSMALLINT number, Record *record)
{
    *record = (Record){0};
    SQLSMALLINT length = 0;
    return number <= MOST_RECORDS &&
           SQL_SUCCEEDED(SQLGetDiagRec(kind, handle, number, (SQLCHAR *)record->state,
                                       &record->native, (SQLCHAR *)record->text,
                                       sizeof record->text - 1, &length));
}

static bool is_warning(const Record *record)
{
    return g_str_has_prefix(record->state, "01") || g_str_has_prefix(record->state, "00");
}

/* Each layer that a message passes puts its name in front, in brackets. */
static const char *without_layers(const char *text)
{
    for (const char *close; *text == '[' && (close = strchr(text, ']')) != NULL;)
        text = close + 1;
    return text + strspn(text, " ");
}

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static bool may_pass(const Record *record)
{
    /* Lost connections, deadlocks, timeouts and shutdowns. */
    return matches("^(08|40|HYT|57P0|70100)", record->state) ||
           matches("^(database (table )?is locked|lock wait timeout|lock request time out|"
                   "lost connection|(mysql )?server has gone away|table definition has changed|"
                   "snapshot isolation transaction failed in database .* modified by a DDL)",
                   without_layers(record->text));
}

bool odbc_fault(SQLSMALLINT kind, SQLHANDLE handle, Error *err)
{
    Record chosen = {.text = "the ODBC driver gives no reason"};
    Record record;
    bool transient = false;
    g_autoptr(GString) others = g_string_new(NULL);
    for (SQLSMALLINT number = 1; read_record(kind, handle, number, &record); number++) {
        transient = transient || may_pass(&record);
        if (number == 1 || (is_warning(&chosen) && !is_warning(&record)))
            chosen = record;
        else
            g_string_append_printf(others, "%s ", without_layers(record.text));
    }
    error_set(err, transient ? ERROR_TRANSIENT : ERROR_FAILED, "%s",
              without_layers(g_strchomp(chosen.text)));
    g_snprintf(err->code, sizeof err->code, "%s/%d", chosen.state, (int)chosen.native);
    return others->len > 0 && error_detail(err, "%s", g_strchomp(others->str));
}

bool odbc_has_error(SQLHSTMT statement)
{
    Record record;
    for (SQLSMALLINT number = 1; read_record(SQL_HANDLE_STMT, statement, number, &record); number++)
        if (!is_warning(&record) || strcmp(record.state, "01S01") == 0)
            return true;
    return false;
}

static bool refuse_driver(Error *err)
{
    char names[600] = "";
    int length = SQLGetPrivateProfileString(NULL, NULL, NULL, names, sizeof names, "odbcinst.ini");
    g_autoptr(GString) list = g_string_new(NULL);
    for (const char *name = names; name < names + length && *name != '\0'; name += strlen(name) + 1)
        if (strcmp(name, "ODBC") != 0)
            g_string_append_printf(list, "%s{%s}", list->len > 0 ? ", " : "", name);
    err->kind = ERROR_USAGE;
    error_context(err, "cannot find the source's ODBC driver");
    error_detail(err, "Installed drivers: %s.", list->len > 0 ? list->str : "none");
    return error_hint(err, "Name one in source.url as Driver={name}, or a DSN from odbc.ini. On "
                           "Debian, install tdsodbc for SQL Server, odbc-mariadb for MariaDB and "
                           "MySQL, or libsqliteodbc for SQLite.");
}

bool odbc_connection_fault(SQLHDBC connection, Error *err)
{
    odbc_fault(SQL_HANDLE_DBC, connection, err);
    if (matches("^IM0", err->code) || g_str_has_prefix(err->message, "Can't open lib"))
        return refuse_driver(err);
    g_autofree char *all = g_strjoin(" ", err->message, err->detail, NULL);
    /* Servers lock an account that keeps trying, so a refused login is not tried again. */
    if (matches("^28", err->code) || matches("login failed|access denied|authentication", all)) {
        err->kind = ERROR_FAILED;
        error_context(err, "cannot log in to the source");
        return error_hint(err, "Check UID, PWD and Database in source.url. A password that holds "
                               "a semicolon goes in braces: PWD={a;b}.");
    }
    error_context(err, "could not connect to the source");
    return error_hint(err, "Check Server, Port and Database in source.url, and that the server "
                           "admits this host. For SQLite, Database is a file that exists.");
}
