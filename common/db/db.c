#include "common/db/db.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/stop.h"

#include <poll.h>
#include <string.h>

#define MOST_DEFERRED ((size_t)64 << 10)

bool db_state_is_transient(const char *state)
{
    static const char *const prefixes[] = {
        "08",    /* connection */
        "40001", /* serialisation */
        "40P01", /* deadlock */
        "53",    /* out of disk, memory or connections */
        "55006", /* object in use */
        "55P03", /* lock timeout */
        "57",    /* cancelled, shutting down, starting up */
        "25P03", /* idle in a transaction for too long */
        "25006", /* read-only, as during a failover */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(state, prefixes[i]))
            return true;
    return false;
}

static const char *field(const PGresult *result, int code)
{
    const char *value = result == NULL ? NULL : PQresultErrorField(result, code);
    return value == NULL ? "" : value;
}

/* Redshift gives these no SQLSTATE of their own. */
static bool passes_on_redshift(const char *message, const char *detail)
{
    return strstr(message, "S3CurlException") != NULL ||
           (strstr(message, "S3ServiceException") != NULL && strstr(message, "Status 5") != NULL) ||
           g_str_has_prefix(message, "1023") || g_str_has_prefix(message, "1018") ||
           strstr(detail, "Serializable isolation violation") != NULL ||
           strstr(message, "could not open relation with OID") != NULL ||
           strstr(message, "conflict with concurrent transaction") != NULL;
}

bool db_fail(Db *db, const PGresult *result, Error *err)
{
    const char *state = field(result, PG_DIAG_SQLSTATE);
    if (*state == '\0') {
        const char *cause = PQerrorMessage(db->conn);
        return error_set(err, ERROR_TRANSIENT, "lost the connection to the %s: %.*s", db->role,
                         (int)strcspn(cause, "\n"), cause);
    }
    const char *message = field(result, PG_DIAG_MESSAGE_PRIMARY);
    const char *detail = field(result, PG_DIAG_MESSAGE_DETAIL);
    bool transient = db_state_is_transient(state) || PQstatus(db->conn) == CONNECTION_BAD ||
                     (db->engine == ENGINE_REDSHIFT && passes_on_redshift(message, detail));
    error_set(err, transient ? ERROR_TRANSIENT : ERROR_FAILED, "the %s says: %s", db->role,
              message);
    g_strlcpy(err->code, state, sizeof err->code);
    error_detail(err, "%s", detail);
    return error_hint(err, "%s", field(result, PG_DIAG_MESSAGE_HINT));
}

void db_cancel(Db *db)
{
    char ignored[256];
    PQcancel(db->canceller, ignored, sizeof ignored);
}

bool db_wait(Db *db, int64_t microseconds, Error *err)
{
    struct pollfd waits[] = {{.fd = PQsocket(db->conn), .events = POLLIN},
                             {.fd = stop_fd(), .events = POLLIN}};
    int64_t timeout = CLAMP(microseconds, 0, HOURS);
    poll(waits, G_N_ELEMENTS(waits), (int)((timeout + MILLISECONDS - 1) / MILLISECONDS));
    if (stop_requested()) {
        db_cancel(db);
        return error_stopped(err);
    }
    return PQconsumeInput(db->conn) == 1 || db_fail(db, NULL, err);
}

bool db_defer(Db *db, const char *sql, Error *err)
{
    if (db->deferred->len >= MOST_DEFERRED)
        return db_execute(db, sql, err);
    log_debug("%s: %s", db->role, sql);
    g_string_append(g_string_append(db->deferred, sql), ";\n");
    return true;
}

bool db_send(Db *db, const char *sql, Error *err)
{
    log_debug("%s: %s", db->role, sql);
    int sent = PQsendQuery(db->conn, g_string_append(db->deferred, sql)->str);
    g_string_truncate(db->deferred, 0);
    return sent == 1 || db_fail(db, NULL, err);
}

PGresult *db_finish(Db *db, Error *err)
{
    g_autoptr(PGresult) last = NULL;
    bool failed = false;
    for (;;) {
        Error lost;
        while (PQisBusy(db->conn))
            if (!db_wait(db, HOURS, failed ? &lost : err))
                return NULL;
        PGresult *result = PQgetResult(db->conn);
        if (result == NULL)
            break;
        PQclear(last);
        last = result;
        ExecStatusType status = PQresultStatus(result);
        if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH)
            break;
        if (!failed && (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE))
            failed = !db_fail(db, result, err);
    }
    if (last == NULL)
        db_fail(db, NULL, err);
    return failed ? NULL : g_steal_pointer(&last);
}

PGresult *db_query(Db *db, const char *sql, Error *err)
{
    return db_send(db, sql, err) ? db_finish(db, err) : NULL;
}

PGresult *db_query_with(Db *db, const char *sql, const char *const *values, size_t count,
                        Error *err)
{
    if (db->deferred->len > 0 && !db_execute(db, "", err))
        return NULL;
    log_debug("%s: %s", db->role, sql);
    if (PQsendQueryParams(db->conn, sql, (int)count, NULL, values, NULL, NULL, 0) == 1)
        return db_finish(db, err);
    db_fail(db, NULL, err);
    return NULL;
}

bool db_execute(Db *db, const char *sql, Error *err)
{
    g_autoptr(PGresult) result = db_query(db, sql, err);
    return result != NULL;
}

bool db_run_hook(Db *db, const char *key, char *const *statements, Error *err)
{
    for (char *const *sql = statements; sql != NULL && *sql != NULL; sql++)
        if (!db_execute(db, *sql, err))
            return error_context(err, "%s.%s, statement %td", db->role, key, sql - statements + 1);
    return true;
}

int64_t db_int(const PGresult *result, int row, int column)
{
    return g_ascii_strtoll(PQgetvalue(result, row, column), NULL, 10);
}

bool db_bool(const PGresult *result, int row, int column)
{
    return *PQgetvalue(result, row, column) == 't';
}

const char *db_text(const PGresult *result, int row, int column)
{
    return PQgetisnull(result, row, column) ? NULL : PQgetvalue(result, row, column);
}
