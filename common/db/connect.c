#include "common/db/db.h"

#include "common/aws/redshift_login.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/stop.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>

#define CONNECT_TIMEOUT (30 * SECONDS)
#define SQLSTATE_SIZE 5

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PQconninfoOption, PQconninfoFree)

static const char *url_option(const PQconninfoOption *options, const char *keyword)
{
    for (; options->keyword != NULL; options++)
        if (strcmp(options->keyword, keyword) == 0)
            return options->val;
    return NULL;
}

char *db_run_password_command(const char *command, const char *role, Error *err)
{
    /* NOLINTNEXTLINE(cert-env33-c): running the user's own command is the feature. */
    FILE *output = popen(command, "re");
    char line[8192] = "";
    bool printed = output != NULL && fgets(line, sizeof line, output) != NULL;
    if (output == NULL || pclose(output) != 0 || !printed) {
        error_set(err, ERROR_TRANSIENT, "could not get a password from %s.password_command", role);
        error_hint(err, "It must print the password on standard output and exit with status 0.");
        return NULL;
    }
    return g_strndup(line, strcspn(line, "\r\n"));
}

/* Leaves both NULL where libpq is to find them. */
static bool find_login(const Db *db, const DatabaseConfig *config, char **user, char **password,
                       Error *err)
{
    /* libpq's own complaint would quote the URL, password and all. */
    g_autoptr(PQconninfoOption) url = PQconninfoParse(config->url, NULL);
    if (url == NULL) {
        error_set(err, ERROR_USAGE, "cannot read %s.url", db->role);
        return error_hint(err, "Write it as postgresql://user@host:port/database, with any special "
                               "characters percent-encoded.");
    }
    log_add_secret(url_option(url, "password"));
    if (config->iam_login &&
        !redshift_login(config, url_option(url, "host"), url_option(url, "dbname"),
                        url_option(url, "user"), user, password, err))
        return false;
    if (!config->iam_login && config->password_command != NULL &&
        (*password = db_run_password_command(config->password_command, db->role, err)) == NULL)
        return false;
    log_add_secret(*password);
    return true;
}

static bool refuse_connection(const Db *db, Error *err)
{
    const char *text = PQerrorMessage(db->conn);
    /* A verbose report reads "FATAL:  28P01: ...", the only way to a failed login's SQLSTATE. */
    const char *mark = g_strrstr(text, "FATAL:  ");
    const char *state = mark == NULL ? NULL : mark + strlen("FATAL:  ");
    bool transient = state != NULL ? db_state_is_transient(state)
                                   : !PQconnectionNeedsPassword(db->conn) &&
                                         strstr(text, "authentication") == NULL &&
                                         strstr(text, "certificate") == NULL &&
                                         strstr(text, "invalid") == NULL;
    error_set(err, transient ? ERROR_TRANSIENT : ERROR_FAILED, "could not connect to the %s: %.*s",
              db->role, (int)strcspn(text, "\n"), text);
    if (state != NULL)
        g_strlcpy(err->code, state, SQLSTATE_SIZE + 1);
    return error_hint(err, "Check %s.url, the password, and that the server admits this host.",
                      db->role);
}

static bool complete_connection(Db *db, Error *err)
{
    PQsetErrorVerbosity(db->conn, PQERRORS_VERBOSE);
    PostgresPollingStatusType step =
        PQstatus(db->conn) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
    while (step == PGRES_POLLING_READING || step == PGRES_POLLING_WRITING) {
        struct pollfd waits[] = {
            {.fd = PQsocket(db->conn), .events = step == PGRES_POLLING_READING ? POLLIN : POLLOUT},
            {.fd = stop_fd(), .events = POLLIN}};
        int ready = poll(waits, G_N_ELEMENTS(waits), CONNECT_TIMEOUT / MILLISECONDS);
        if (stop_requested())
            return error_stopped(err);
        if (ready == 0)
            return error_set(err, ERROR_TRANSIENT,
                             "could not connect to the %s: %s does not answer", db->role,
                             PQhost(db->conn));
        if (ready > 0)
            step = PQconnectPoll(db->conn);
    }
    PQsetErrorVerbosity(db->conn, PQERRORS_DEFAULT);
    return step == PGRES_POLLING_OK || refuse_connection(db, err);
}

/* Decoding plugins announce some dropped changes only by a warning. */
static void log_notice(void *context, const PGresult *notice)
{
    const Db *db = context;
    const char *severity = PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED);
    const char *message = PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);
    log_write(g_strcmp0(severity, "WARNING") == 0 ? LOG_WARNING : LOG_DEBUG, "the %s says: %s",
              db->role, message == NULL ? "" : message);
}

/*
 * One statement, because older replication connections take no more at a time. The currency's scale
 * is read before its locale is replaced. A version that lacks a setting has no row for it.
 */
static const char pin_sql[] =
    "SELECT own.scale, pg_catalog.set_config(name, value, false) FROM"
    " (SELECT pg_catalog.scale(1::money::numeric) OFFSET 0) AS own,"
    " (VALUES ('DateStyle', 'ISO, YMD'), ('TimeZone', 'UTC'), ('IntervalStyle', 'postgres'),"
    " ('extra_float_digits', '3'), ('bytea_output', 'hex'), ('lc_monetary', 'C'),"
    " ('row_security', 'off'), ('standard_conforming_strings', 'on'), ('array_nulls', 'on'),"
    " ('xmloption', 'content'), ('quote_all_identifiers', 'off'), ('jit', 'off'),"
    " ('client_min_messages', 'warning'), ('default_transaction_isolation', 'read committed'),"
    " ('lock_timeout', '0'), ('idle_in_transaction_session_timeout', '0'),"
    " ('idle_session_timeout', '0'), ('transaction_timeout', '0')) AS pinned(name, value)"
    " WHERE pg_catalog.current_setting(name, true) IS NOT NULL";

static bool pin_postgres(Db *db, DbPurpose purpose, Error *err)
{
    const char *untimed = "SET statement_timeout = 0";
    bool begun =
        purpose == DB_REPLICATION ? db_execute(db, untimed, err) : db_defer(db, untimed, err);
    g_autoptr(PGresult) result = begun ? db_query(db, pin_sql, err) : NULL;
    if (result != NULL)
        db->money_scale = (int)db_int(result, 0, 0);
    return result != NULL;
}

static bool set_up_session(Db *db, DbPurpose purpose, Error *err)
{
    db->canceller = PQgetCancel(db->conn);
    db->version = PQserverVersion(db->conn);
    g_autoptr(PGresult) version = db_query(db, "SELECT version()", err);
    if (version == NULL)
        return false;
    if (strstr(PQgetvalue(version, 0, 0), "Redshift") != NULL) {
        db->engine = ENGINE_REDSHIFT;
        return db_execute(db, "SET timezone TO 'UTC'", err);
    }
    if (db->version < 120000)
        return error_set(err, ERROR_USAGE, "the %s is PostgreSQL %s; redferry needs 12 or later",
                         db->role, PQparameterStatus(db->conn, "server_version"));
    return pin_postgres(db, purpose, err);
}

Db *db_connect(const DatabaseConfig *config, const char *role, DbPurpose purpose, Error *err)
{
    g_autoptr(Db) db = g_new0(Db, 1);
    db->role = role;
    db->deferred = g_string_new(NULL);
    g_autofree char *user = NULL;
    g_autofree char *password = NULL;
    if (!find_login(db, config, &user, &password, err))
        return NULL;

    /* The URL overrides what stands before it, and is overridden by what follows. */
    const char *const settings[][2] = {
        {"fallback_application_name", "redferry"},
        {"keepalives_idle", "60"},
        {"keepalives_interval", "20"},
        {"keepalives_count", "5"},
        {"dbname", config->url},
        {"user", user},
        {"password", password},
        {"client_encoding", "UTF8"},
        {"replication", purpose == DB_REPLICATION ? "database" : NULL},
    };
    const char *keywords[G_N_ELEMENTS(settings) + 1] = {0};
    const char *values[G_N_ELEMENTS(settings) + 1] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        keywords[i] = settings[i][0];
        values[i] = settings[i][1];
    }
    db->conn = PQconnectStartParams(keywords, values, true);
    PQsetNoticeReceiver(db->conn, log_notice, db);
    return complete_connection(db, err) && set_up_session(db, purpose, err) ? g_steal_pointer(&db)
                                                                            : NULL;
}

void db_free(Db *db)
{
    if (db == NULL)
        return;
    PQfreeCancel(db->canceller);
    PQfinish(db->conn);
    g_string_free(db->deferred, true);
    g_free(db);
}
