#include "exporter/follow/stream.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/stop.h"
#include "common/base/thread.h"
#include "common/db/quote.h"
#include "common/report/report.h"
#include "exporter/follow/slot.h"

#include <endian.h>
#include <poll.h>
#include <string.h>

#define HEARTBEAT (400 * MILLISECONDS)
#define LOCK_RETRY (100 * MILLISECONDS)
#define RECONNECT_PATIENCE (5 * SECONDS)
/* Reading in gulps costs a fraction of waking for each message. */
#define GULP (2 * MILLISECONDS)

#define DATA_HEADER 25
#define KEEPALIVE_SIZE 18
#define STATUS_SIZE 34
#define COPY_FILE_HEADER 19
#define COPY_ROW_HEADER 6

struct Stream {
    const Config *config;
    char *slot;
    char *buffer;
    Lsn peek_end;
    bool peek_begun;
    pthread_t heart;

    pthread_mutex_t lock; /* guards all below; the owner may read them without it */
    pthread_cond_t wake;
    Db *db;
    StreamMode mode;
    Lsn confirmed;
    bool closing;
};

/* A failure shows up in the owner's next read. */
static void send_status(Stream *stream)
{
    char status[STATUS_SIZE] = {'r'};
    uint64_t lsn = htobe64(stream->confirmed);
    for (size_t i = 0; i < 3; i++)
        memcpy(status + 1 + i * sizeof lsn, &lsn, sizeof lsn);
    if (PQputCopyData(stream->db->conn, status, sizeof status) == 1)
        PQflush(stream->db->conn);
}

static void *beat(void *argument)
{
    Stream *stream = argument;
    LOCKED(&stream->lock);
    while (!stream->closing) {
        if (stream->mode == STREAM_LIVE)
            send_status(stream);
        cond_wait_for(&stream->wake, &stream->lock, HEARTBEAT);
    }
    return NULL;
}

/* The timeouts free the slot and the lock of an exporter that is paused or killed, or whose host
 * has vanished. */
static bool set_up_session(Db *db, Error *err)
{
    return db_execute(db,
                      "SELECT set_config(name, value, false) FROM (VALUES ('work_mem', '64MB'),"
                      " ('tcp_user_timeout', '2min'), ('client_connection_check_interval', '1s'),"
                      " ('tcp_keepalives_idle', '60'), ('tcp_keepalives_interval', '20'))"
                      " AS wanted(name, value) WHERE current_setting(name, true) IS NOT NULL",
                      err);
}

static bool take_lead(const Stream *stream, Db *db, int64_t patience, Error *err)
{
    int64_t began = g_get_monotonic_time();
    for (bool told = false, leads = false;;) {
        if (!slot_try_lead(db, stream->slot, &leads, err) || leads)
            return leads;
        int64_t waited = g_get_monotonic_time() - began;
        if (waited > patience) {
            error_set(err, ERROR_FAILED, "another exporter is following slot %s", stream->slot);
            return error_hint(err, "Stop it first, or leave the work to it.");
        }
        if (!told && waited > SECONDS) {
            log_info("standing by while another exporter follows slot %s", stream->slot);
            report_ready();
            told = true;
        }
        if (!stop_sleep(told ? SECONDS : LOCK_RETRY, err))
            return false;
    }
}

static bool connect_as_leader(Stream *stream, int64_t patience, Error *err)
{
    g_autoptr(Db) db = db_connect(&stream->config->source.database, "source", DB_REPLICATION, err);
    if (db == NULL || !set_up_session(db, err) || !take_lead(stream, db, patience, err))
        return false;
    LOCKED(&stream->lock);
    stream->db = g_steal_pointer(&db);
    return true;
}

Stream *stream_open(const Config *config, const char *slot, int64_t patience, Error *err)
{
    Stream *stream = g_new0(Stream, 1);
    stream->config = config;
    stream->slot = g_strdup(slot);
    pthread_mutex_init(&stream->lock, NULL);
    pthread_cond_init(&stream->wake, NULL);
    stream->heart = thread_start("heartbeat", beat, stream);
    if (connect_as_leader(stream, patience, err))
        return stream;
    stream_free(stream);
    return NULL;
}

static void disconnect(Stream *stream)
{
    LOCKED(&stream->lock);
    if (stream->mode == STREAM_LIVE)
        send_status(stream);
    stream->mode = STREAM_IDLE;
    g_clear_pointer(&stream->db, db_free);
}

void stream_free(Stream *stream)
{
    if (stream == NULL)
        return;
    disconnect(stream);
    {
        LOCKED(&stream->lock);
        stream->closing = true;
        pthread_cond_signal(&stream->wake);
    }
    pthread_join(stream->heart, NULL);
    PQfreemem(stream->buffer);
    g_free(stream->slot);
    g_free(stream);
}

StreamMode stream_mode(const Stream *stream)
{
    return stream->mode;
}

Db *stream_db(const Stream *stream)
{
    return stream->db;
}

static void set_mode(Stream *stream, StreamMode mode)
{
    LOCKED(&stream->lock);
    stream->mode = mode;
}

/* Replication commands know no backslash escapes. */
static void append_plain_literal(GString *sql, const char *text)
{
    g_autoptr(GString) doubled = g_string_new(text);
    g_string_replace(doubled, "'", "''", 0);
    g_string_append_printf(sql, "'%s'", doubled->str);
}

bool stream_go_live(Stream *stream, const char *const *options, Lsn from, Error *err)
{
    g_autoptr(GString) sql = g_string_new("START_REPLICATION SLOT ");
    sql_append_name(sql, stream->slot);
    g_string_append_printf(sql, " LOGICAL " LSN_FORMAT " (", LSN_PARTS(from));
    for (const char *const *option = options; *option != NULL; option += 2) {
        g_string_append_printf(sql, "%s\"%s\" ", option == options ? "" : ", ", option[0]);
        append_plain_literal(sql, option[1]);
    }
    if (!db_execute(stream->db, g_string_append(sql, ")")->str, err))
        return false;
    set_mode(stream, STREAM_LIVE);
    return true;
}

bool stream_peek(Stream *stream, const char *const *options, Lsn up_to, Error *err)
{
    g_autoptr(GString) sql =
        g_string_new("COPY (SELECT data FROM pg_logical_slot_peek_binary_changes(");
    append_plain_literal(sql, stream->slot);
    g_string_append_printf(sql, ", '" LSN_FORMAT "', NULL", LSN_PARTS(up_to));
    for (; *options != NULL; options++)
        append_plain_literal(g_string_append(sql, ", "), *options);
    if (!db_execute(stream->db, g_string_append(sql, ")) TO STDOUT (FORMAT binary)")->str, err))
        return false;
    stream->peek_end = up_to;
    stream->peek_begun = false;
    set_mode(stream, STREAM_PEEKING);
    return true;
}

/* Ending the stream in place would first read all that is on its way, and fails before 14. */
bool stream_stop(Stream *stream, Error *err)
{
    disconnect(stream);
    if (connect_as_leader(stream, RECONNECT_PATIENCE, err))
        return true;
    if (err->kind == ERROR_FAILED)
        err->kind = ERROR_TRANSIENT;
    return false;
}

/* Returns as PQgetCopyData. */
static int take_message(Stream *stream)
{
    LOCKED(&stream->lock);
    PGconn *conn = stream->db->conn;
    int size = PQgetCopyData(conn, &stream->buffer, true);
    if (size != 0)
        return size;
    return PQconsumeInput(conn) == 1 ? PQgetCopyData(conn, &stream->buffer, true) : -2;
}

static bool finish(Stream *stream, int cause, StreamItem *item, Error *err)
{
    bool was_live = stream->mode == STREAM_LIVE;
    set_mode(stream, STREAM_IDLE);
    if (cause != -1)
        return db_fail(stream->db, NULL, err);
    g_autoptr(PGresult) result = db_finish(stream->db, err);
    if (result == NULL)
        return error_context(err, "could not read slot %s", stream->slot);
    item->progress = stream->peek_end;
    return !was_live || error_set(err, ERROR_TRANSIENT, "the source has ended the stream");
}

static void unwrap_row(Stream *stream, size_t size, StreamItem *item)
{
    size_t header = COPY_ROW_HEADER + (stream->peek_begun ? 0 : COPY_FILE_HEADER);
    stream->peek_begun = true;
    if (size > header)
        *item = (StreamItem){.message = stream->buffer + header, .size = size - header};
}

static void unwrap_message(const Stream *stream, size_t size, StreamItem *item)
{
    if (stream->buffer[0] == 'w' && size > DATA_HEADER)
        *item = (StreamItem){.message = stream->buffer + DATA_HEADER, .size = size - DATA_HEADER};
    if (stream->buffer[0] == 'k' && size >= KEEPALIVE_SIZE) {
        memcpy(&item->progress, stream->buffer + 1, sizeof item->progress);
        item->progress = be64toh(item->progress);
    }
}

static bool await_input(const Stream *stream, int64_t wait, Error *err)
{
    struct pollfd waits[] = {{.fd = PQsocket(stream->db->conn), .events = POLLIN},
                             {.fd = stop_fd(), .events = POLLIN}};
    bool flowing = poll(waits, G_N_ELEMENTS(waits), 0) > 0;
    if (!flowing && poll(waits, G_N_ELEMENTS(waits), (int)(wait / MILLISECONDS) + 1) > 0 &&
        stream->mode == STREAM_LIVE)
        g_usleep(GULP);
    if (!stop_requested())
        return true;
    if (stream->mode == STREAM_PEEKING)
        db_cancel(stream->db);
    return error_stopped(err);
}

bool stream_next(Stream *stream, int64_t wait, StreamItem *item, Error *err)
{
    *item = (StreamItem){0};
    g_clear_pointer(&stream->buffer, PQfreemem);
    int size = take_message(stream);
    if (size == 0)
        return await_input(stream, wait, err);
    if (size < 0)
        return finish(stream, size, item, err);
    if (stream->mode == STREAM_PEEKING)
        unwrap_row(stream, (size_t)size, item);
    else
        unwrap_message(stream, (size_t)size, item);
    return true;
}

bool stream_confirm(Stream *stream, Lsn lsn, Error *err)
{
    {
        LOCKED(&stream->lock);
        stream->confirmed = MAX(stream->confirmed, lsn);
        if (stream->mode == STREAM_LIVE)
            send_status(stream);
    }
    if (stream->mode != STREAM_IDLE)
        return true;
    g_autofree char *slot = sql_literal(ENGINE_POSTGRES, stream->slot);
    g_autofree char *sql = g_strdup_printf(
        "SELECT pg_replication_slot_advance(slot_name, lsn) FROM pg_replication_slots,"
        " CAST('" LSN_FORMAT
        "' AS pg_lsn) AS lsn WHERE slot_name = %s AND confirmed_flush_lsn < lsn",
        LSN_PARTS(stream->confirmed), slot);
    return db_execute(stream->db, sql, err) ||
           error_context(err, "could not advance slot %s", stream->slot);
}
