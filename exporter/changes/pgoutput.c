#include "exporter/changes/decoder.h"

#include "common/base/clock.h"
#include "common/batch/shape.h"

#include <string.h>

#define SINCE_1970 (INT64_C(946684800) * SECONDS)
#define LATEST_TIME (INT64_C(253402300800) * SECONDS)
#define COLUMN_IN_IDENTITY 1

typedef struct {
    Decoder decoder;
    GHashTable *relations; /* by id */
    const Relation *latest;
    GPtrArray *truncated;
    uint64_t transaction;
    uint32_t xid;
    int64_t time;
    Cell old[SHAPE_MAX_COLUMNS], row[SHAPE_MAX_COLUMNS];
} Pgoutput;

/* Once `bad`, it stays so and gives zeroes. */
typedef struct {
    const char *at, *end;
    bool bad;
} Cursor;

static void spoil(Cursor *cursor)
{
    cursor->bad = true;
    cursor->at = cursor->end;
}

static inline const char *take(Cursor *cursor, size_t size)
{
    if (size > (size_t)(cursor->end - cursor->at)) {
        spoil(cursor);
        return NULL;
    }
    cursor->at += size;
    return cursor->at - size;
}

static inline uint64_t take_number(Cursor *cursor, size_t size)
{
    const char *bytes = take(cursor, size);
    uint64_t number = 0;
    if (bytes != NULL)
        memcpy((char *)&number + sizeof number - size, bytes, size);
    return GUINT64_FROM_BE(number);
}

static int64_t take_time(Cursor *cursor)
{
    int64_t time = (int64_t)take_number(cursor, 8);
    if (time >= -SINCE_1970 && time < LATEST_TIME - SINCE_1970)
        return time + SINCE_1970;
    spoil(cursor);
    return 0;
}

static const char *take_string(Cursor *cursor)
{
    const char *text = take(cursor, strnlen(cursor->at, (size_t)(cursor->end - cursor->at)) + 1);
    return text == NULL ? "" : text;
}

static const Relation *take_relation(Pgoutput *self, Cursor *cursor)
{
    uint32_t id = (uint32_t)take_number(cursor, 4);
    if (self->latest == NULL || self->latest->id != id)
        self->latest = g_hash_table_lookup(self->relations, GUINT_TO_POINTER(id));
    if (self->latest == NULL)
        spoil(cursor);
    return self->latest;
}

static const Cell *take_tuple(Cursor *cursor, const Relation *relation, Cell *cells)
{
    if (take_number(cursor, 2) != relation->column_count)
        spoil(cursor);
    for (size_t i = 0; i < relation->column_count && !cursor->bad; i++) {
        uint64_t kind = take_number(cursor, 1);
        if (kind == 't') {
            size_t size = take_number(cursor, 4);
            cells[i] = cell_of(take(cursor, size), size);
        } else if (kind == 'n' || kind == 'u') {
            cells[i] = (Cell){.state = kind == 'n' ? CELL_NULL : CELL_UNCHANGED};
        } else {
            spoil(cursor);
        }
    }
    return cells;
}

static void read_begin(Pgoutput *self, Cursor *cursor, Event *event)
{
    event->kind = EVENT_BEGIN;
    event->lsn = self->transaction = take_number(cursor, 8);
    event->time = self->time = take_time(cursor);
    event->xid = self->xid = (uint32_t)take_number(cursor, 4);
}

static void read_commit(Cursor *cursor, Event *event)
{
    event->kind = EVENT_COMMIT;
    take(cursor, 1 + 8); /* flags, and where the record starts */
    event->lsn = take_number(cursor, 8);
    event->time = take_time(cursor);
}

static void read_relation(Pgoutput *self, Cursor *cursor)
{
    uint32_t id = (uint32_t)take_number(cursor, 4);
    const char *schema = take_string(cursor);
    const char *name = take_string(cursor);
    take(cursor, 1); /* the kind of identity */
    size_t count = take_number(cursor, 2);
    if (count > SHAPE_MAX_COLUMNS) {
        spoil(cursor);
        return;
    }
    Relation *relation = relation_new(*schema == '\0' ? "pg_catalog" : schema, name, count);
    relation->id = id;
    for (size_t i = 0; i < count; i++) {
        RelationColumn *column = &relation->columns[i];
        column->in_identity = (take_number(cursor, 1) & COLUMN_IN_IDENTITY) != 0;
        column->name = g_strdup(take_string(cursor));
        column->type_id = (uint32_t)take_number(cursor, 4);
        column->modifier = (int32_t)take_number(cursor, 4);
        column->has_modifier = true;
    }
    if (cursor->bad) {
        relation_free(relation);
        return;
    }
    g_hash_table_insert(self->relations, GUINT_TO_POINTER(id), relation);
    self->latest = relation;
}

static void read_change(Pgoutput *self, Cursor *cursor, Operation operation, Event *event)
{
    const Relation *relation = take_relation(self, cursor);
    if (relation == NULL)
        return;
    event->kind = EVENT_CHANGE;
    event->relation = relation;
    Change *change = &event->change;
    change->operation = operation;
    change->transaction = self->transaction;
    change->xid = self->xid;
    change->time = self->time;

    uint64_t tag = take_number(cursor, 1);
    if (operation != OPERATION_INSERT && (tag == 'K' || tag == 'O')) {
        change->old = take_tuple(cursor, relation, self->old);
        change->old_is_whole = tag == 'O';
        if (operation == OPERATION_DELETE)
            return;
        tag = take_number(cursor, 1);
    }
    if (tag != 'N' || operation == OPERATION_DELETE)
        spoil(cursor);
    change->row = take_tuple(cursor, relation, self->row);
}

static void read_truncate(Pgoutput *self, Cursor *cursor, Event *event)
{
    uint64_t count = take_number(cursor, 4);
    take(cursor, 1); /* CASCADE and RESTART IDENTITY */
    g_ptr_array_set_size(self->truncated, 0);
    for (uint64_t i = 0; i < count && !cursor->bad; i++)
        g_ptr_array_add(self->truncated, (void *)take_relation(self, cursor));
    event->kind = EVENT_TRUNCATE;
    event->time = self->time;
    event->truncated = (const Relation *const *)self->truncated->pdata;
    event->truncated_count = self->truncated->len;
}

static bool decode(Decoder *decoder, const char *message, size_t size, Event *event, Error *err)
{
    Pgoutput *self = (Pgoutput *)decoder;
    Cursor cursor = {.at = message, .end = message + size};
    *event = (Event){.kind = EVENT_NONE};
    unsigned type = (unsigned)take_number(&cursor, 1);
    switch (type) {
    case 'B':
        read_begin(self, &cursor, event);
        break;
    case 'C':
        read_commit(&cursor, event);
        break;
    case 'R':
        read_relation(self, &cursor);
        break;
    case 'I':
        read_change(self, &cursor, OPERATION_INSERT, event);
        break;
    case 'U':
        read_change(self, &cursor, OPERATION_UPDATE, event);
        break;
    case 'D':
        read_change(self, &cursor, OPERATION_DELETE, event);
        break;
    case 'T':
        read_truncate(self, &cursor, event);
        break;
    case 'Y': /* a type's name, an origin and a logical message change no row */
    case 'O':
    case 'M':
        return true;
    default:
        spoil(&cursor);
    }
    if (!cursor.bad && cursor.at == cursor.end)
        return true;
    error_set(err, ERROR_FAILED, "cannot decode a message from pgoutput");
    return error_detail(err, "It has type 0x%02x and %zu bytes.", type, size);
}

static void pgoutput_free(Decoder *decoder)
{
    Pgoutput *self = (Pgoutput *)decoder;
    g_hash_table_unref(self->relations);
    g_ptr_array_unref(self->truncated);
    g_free(self);
}

Decoder *pgoutput_decoder_new(void)
{
    Pgoutput *self = g_new0(Pgoutput, 1);
    self->decoder = (Decoder){.decode = decode, .free = pgoutput_free};
    self->relations = g_hash_table_new_full(NULL, NULL, NULL, relation_free);
    self->truncated = g_ptr_array_new();
    return &self->decoder;
}
