/* Feeds a decoder the input's lines as messages, and reads all that each event points to. */
#pragma once

#include "tests/fuzz/fuzz.h"

#include "exporter/changes/decoder.h"

static inline void read_cells(const Relation *relation, const Cell *cells)
{
    for (size_t i = 0; cells != NULL && i < relation->column_count; i++) {
        g_assert(relation->columns[i].name != NULL);
        if (cells[i].state == CELL_VALUE)
            g_free(g_memdup2(cells[i].data, cells[i].size));
    }
}

static inline void read_event(const Event *event)
{
    for (size_t i = 0; i < event->truncated_count; i++)
        g_assert(event->truncated[i]->name != NULL);
    if (event->kind != EVENT_CHANGE)
        return;
    const Change *change = &event->change;
    g_assert((change->row == NULL) == (change->operation == OPERATION_DELETE));
    g_assert(change->row != NULL || change->old != NULL);
    read_cells(event->relation, change->old);
    read_cells(event->relation, change->row);
}

static inline void decode_lines(Decoder *decoder, const char *data, size_t size)
{
    for (size_t start = 0, end = 0; start < size; start = end + 1) {
        const char *feed = memchr(data + start, '\n', size - start);
        end = feed == NULL ? size : (size_t)(feed - data);
        /* A copy, so that a read past the message is noticed. */
        g_autofree char *message = g_memdup2(data + start, end - start);
        Event event;
        Error err;
        if (message != NULL && decoder->decode(decoder, message, end - start, &event, &err))
            read_event(&event);
    }
    decoder->free(decoder);
}
