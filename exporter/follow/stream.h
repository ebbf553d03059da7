/*
 * The replication connection. A backlog is read through the SQL slot functions, which are several
 * times faster, and the head of the log by streaming. The connection also holds the lock that
 * makes this exporter the pipeline's leader. A Stream belongs to one thread, and answers the server
 * from a thread of its own while that one is busy.
 */
#pragma once

#include "exporter/follow/position.h"

typedef struct Stream Stream;

typedef enum { STREAM_IDLE, STREAM_PEEKING, STREAM_LIVE } StreamMode;

/* With neither, nothing came in time. */
typedef struct {
    const char *message; /* the plugin's; lasts until the next call */
    size_t size;
    Lsn progress; /* every transaction that committed before here has been sent */
} StreamItem;

/* Waits at most this long for another exporter to let go of the slot. */
Stream *stream_open(const Config *config, const char *slot, int64_t patience, Error *err);
void stream_free(Stream *stream);

StreamMode stream_mode(const Stream *stream);
/* For commands, while the stream is idle. */
Db *stream_db(const Stream *stream);

/* `options` are the plugin's: name, value, ..., NULL. */
bool stream_go_live(Stream *stream, const char *const *options, Lsn from, Error *err);
/* Reads from the slot's confirmed position. */
bool stream_peek(Stream *stream, const char *const *options, Lsn up_to, Error *err);
bool stream_next(Stream *stream, int64_t wait, StreamItem *item, Error *err);
/* Makes the stream idle, on a new connection. */
bool stream_stop(Stream *stream, Error *err);
/* Lets the source forget all before here. It takes effect at once only on an idle stream. */
bool stream_confirm(Stream *stream, Lsn lsn, Error *err);
