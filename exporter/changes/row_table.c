#include "exporter/changes/row_table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* Blocks start small, since thousands of tables may hold one row each. */
#define FIRST_BLOCK ((size_t)1 << 10)
#define LARGEST_BLOCK ((size_t)2 << 20)
#define FIRST_ROOM 8
#define PACKED_NULL UINT32_MAX
#define PACKED_UNCHANGED (UINT32_MAX - 1)

void row_table_clear(RowTable *table)
{
    g_free(table->rows);
    g_free(table->slots);
    g_clear_pointer(&table->blocks, g_ptr_array_unref);
    *table = (RowTable){0};
}

size_t row_table_memory(const RowTable *table)
{
    return table->block_bytes + table->room * sizeof(HeldRow) + table->slot_count * sizeof(RowSlot);
}

/* Huge pages spare most page faults, and most misses in the address cache. Free it with g_free. */
static void *allocate_pages(size_t size)
{
    void *memory = NULL;
    if (size % LARGEST_BLOCK != 0 || posix_memalign(&memory, LARGEST_BLOCK, size) != 0)
        return g_malloc(size);
    madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

static char *new_block(RowTable *table, size_t size)
{
    if (table->blocks == NULL)
        table->blocks = g_ptr_array_new_with_free_func(g_free);
    char *block = allocate_pages(size);
    g_ptr_array_add(table->blocks, block);
    table->block_bytes += size;
    return block;
}

static char *allocate(RowTable *table, size_t size)
{
    if (size > table->unused_size) {
        size_t block_size = CLAMP(table->block_bytes, FIRST_BLOCK, LARGEST_BLOCK);
        if (size > block_size / 4)
            return new_block(table, size);
        table->unused = new_block(table, block_size);
        table->unused_size = block_size;
    }
    table->unused += size;
    table->unused_size -= size;
    return table->unused - size;
}

static uint64_t mix(uint64_t value)
{
    __uint128_t product = (__uint128_t)value * UINT64_C(0x9e3779b97f4a7c15);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* The table's address is the seed, so that nobody can prepare keys that collide. */
static uint32_t hash_key(const RowTable *table, const char *key, size_t size)
{
    uint64_t hash = mix((uintptr_t)table);
    uint64_t word = 0;
    for (; size >= sizeof word; size -= sizeof word, key += sizeof word) {
        memcpy(&word, key, sizeof word);
        hash = mix(hash ^ word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | (unsigned char)*key++;
    return (uint32_t)mix(mix(hash ^ word));
}

static void grow_slots(RowTable *table)
{
    uint32_t count = MAX(2 * table->slot_count, 2 * FIRST_ROOM);
    RowSlot *slots = memset(allocate_pages(count * sizeof(RowSlot)), 0, count * sizeof(RowSlot));
    for (uint32_t i = 0; i < table->slot_count; i++) {
        if (table->slots[i].number == 0)
            continue;
        uint32_t at = table->slots[i].hash & (count - 1);
        while (slots[at].number != 0)
            at = (at + 1) & (count - 1);
        slots[at] = table->slots[i];
    }
    g_free(table->slots);
    table->slots = slots;
    table->slot_count = count;
}

RowSlot *row_table_slot(RowTable *table, const char *key, size_t size)
{
    if (table->key_count >= table->slot_count / 2)
        grow_slots(table);
    uint32_t hash = hash_key(table, key, size);
    for (uint32_t at = hash;; at++) {
        RowSlot *slot = &table->slots[at & (table->slot_count - 1)];
        if (slot->number == 0) {
            slot->hash = hash;
            table->key_count++;
            return slot;
        }
        const HeldRow *row = &table->rows[slot->number - 1];
        if (slot->hash == hash && row->key_size == size && memcmp(row->packed, key, size) == 0)
            return slot;
    }
}

void row_table_rewrite(RowTable *table, HeldRow *row, const GString *packed)
{
    if (packed->len > row->room) {
        /* A row that grew once will grow again. */
        size_t room = packed->len + (row->room > 0 ? packed->len / 8 : 0);
        row->packed = allocate(table, room);
        row->room = (uint32_t)MIN(room, UINT32_MAX);
    }
    memcpy(row->packed, packed->str, packed->len);
}

HeldRow *row_table_add(RowTable *table, RowSlot *slot, const GString *packed, size_t key_size)
{
    if (table->count == table->room) {
        table->room = MAX(table->room + table->room / 2, FIRST_ROOM);
        table->rows = g_renew(HeldRow, table->rows, table->room);
    }
    HeldRow *row = &table->rows[table->count++];
    *row = (HeldRow){.key_size = (uint32_t)key_size};
    row_table_rewrite(table, row, packed);
    if (slot != NULL)
        slot->number = table->count;
    return row;
}

void cells_pack(GString *packed, const Cell *cells, const size_t *columns, size_t count)
{
    size_t start = packed->len;
    size_t size = count * sizeof(uint32_t);
    for (size_t i = 0; i < count; i++)
        size += cells[columns[i]].state == CELL_VALUE ? cells[columns[i]].size : 0;
    char *at = g_string_set_size(packed, start + size)->str + start;
    for (size_t i = 0; i < count; i++) {
        Cell cell = cells[columns[i]];
        uint32_t head = cell.state == CELL_VALUE  ? cell.size
                        : cell.state == CELL_NULL ? PACKED_NULL
                                                  : PACKED_UNCHANGED;
        at = mempcpy(at, &head, sizeof head);
        if (cell.state == CELL_VALUE && cell.size > 0)
            at = mempcpy(at, cell.data, cell.size);
    }
}

const char *cells_unpack(const char *packed, Cell *cells, const size_t *columns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t head = 0;
        memcpy(&head, packed, sizeof head);
        packed += sizeof head;
        if (head >= PACKED_UNCHANGED) {
            cells[columns[i]] = (Cell){.state = head == PACKED_NULL ? CELL_NULL : CELL_UNCHANGED};
        } else {
            cells[columns[i]] = cell_of(packed, head);
            packed += head;
        }
    }
    return packed;
}
