/*
 * wal2json's format 2 names the columns in each change and leaves out those that it lacks, so a
 * Relation stands for one table with one list of new and old columns. It does not say whether the
 * old columns are all of them: `old_is_whole` is never set, and `in_identity` tells which it has.
 */
#include "exporter/changes/decoder.h"

#include "common/base/clock.h"
#include "common/batch/shape.h"
#include "exporter/changes/json_scanner.h"

#include <string.h>

#define BYTEA_OID 17
/* Columns of all the layouts kept. A table can have one for each set of its large columns. */
#define MOST_COLUMNS_KEPT 100000
#define WORD_SIZE 64

typedef struct {
    Cell name, value;
    uint32_t type_id;
} Field;

typedef struct {
    Field items[SHAPE_MAX_COLUMNS];
    size_t count;
} Fields;

typedef struct {
    Cell action, xid, timestamp, lsn, next_lsn, schema, table;
} Header;

typedef struct {
    Relation *relation;
    size_t places[]; /* in the relation, of each new field and then each old one */
} TupleLayout;

typedef struct {
    Decoder decoder;
    GHashTable *layouts; /* TupleLayout by signature */
    size_t columns_kept;
    GString *signature, *spare;
    uint64_t transaction;
    uint32_t xid;
    int64_t time;
    const Relation *truncated;
    Fields new, old;
    Cell row_cells[2 * SHAPE_MAX_COLUMNS], old_cells[2 * SHAPE_MAX_COLUMNS];
} Wal2json;

const char *const *wal2json_options(bool exact_numbers)
{
    /* clang-format off */
    static const char *const options[] = {
        "numeric-data-types-as-string", "1",
        "format-version", "2",
        "include-xids", "1",
        "include-timestamp", "1",
        "include-lsn", "1",
        "include-types", "0",
        "include-type-oids", "1",
        NULL,
    };
    /* clang-format on */
    return exact_numbers ? options : options + 2;
}

static inline bool is(Cell cell, const char *text)
{
    return cell.size == strlen(text) && memcmp(cell.data, text, cell.size) == 0;
}

/* Returns false if there is no value, or it is too long. */
static bool to_word(Cell cell, char word[WORD_SIZE])
{
    if (cell.data == NULL || cell.size >= WORD_SIZE)
        return false;
    *(char *)mempcpy(word, cell.data, cell.size) = '\0';
    return true;
}

/* An OID of 2^31 or more is printed as a negative number. */
static uint32_t to_id(JsonScanner *scanner, Cell cell)
{
    uint32_t id = 0;
    bool negative = cell.size > 1 && *cell.data == '-';
    bool valid = cell.size > 0;
    for (size_t i = negative; i < cell.size; i++) {
        valid &= g_ascii_isdigit(cell.data[i]);
        id = id * 10 + (uint32_t)(cell.data[i] - '0');
    }
    if (!valid)
        scan_spoil(scanner);
    return negative ? -id : id;
}

static Lsn to_lsn(JsonScanner *scanner, Cell cell)
{
    char word[WORD_SIZE];
    char *slash = to_word(cell, word) ? strchr(word, '/') : NULL;
    guint64 high = 0, low = 0;
    if (slash != NULL)
        *slash = '\0';
    if (slash == NULL || !g_ascii_string_to_unsigned(word, 16, 0, UINT32_MAX, &high, NULL) ||
        !g_ascii_string_to_unsigned(slash + 1, 16, 0, UINT32_MAX, &low, NULL))
        scan_spoil(scanner);
    return high << 32 | low;
}

static int64_t to_time(JsonScanner *scanner, Cell cell)
{
    char word[WORD_SIZE];
    int64_t time = 0;
    if (!to_word(cell, word) || !clock_parse(word, &time))
        scan_spoil(scanner);
    return time;
}

static Cell scan_member_name(JsonScanner *scanner)
{
    Cell name = scan_string(scanner, "");
    scan_expect(scanner, ':');
    return name;
}

static void scan_field(JsonScanner *scanner, Field *field)
{
    *field = (Field){.value.state = CELL_UNCHANGED};
    scan_expect(scanner, '{');
    do {
        Cell member = scan_member_name(scanner);
        if (is(member, "name"))
            field->name = scan_string(scanner, "");
        else if (is(member, "typeoid"))
            field->type_id = to_id(scanner, scan_scalar(scanner, ""));
        else if (is(member, "value"))
            field->value = scan_scalar(scanner, field->type_id == BYTEA_OID ? "\\x" : "");
        else
            scan_scalar(scanner, "");
    } while (scan_accept(scanner, ','));
    scan_expect(scanner, '}');
    if (field->name.size == 0 || memchr(field->name.data, '\0', field->name.size) != NULL ||
        field->type_id == 0 || field->value.state == CELL_UNCHANGED)
        scan_spoil(scanner);
}

static void scan_fields(JsonScanner *scanner, Fields *fields)
{
    scan_expect(scanner, '[');
    if (scan_accept(scanner, ']'))
        return;
    do {
        if (fields->count == SHAPE_MAX_COLUMNS)
            scan_spoil(scanner);
        else
            scan_field(scanner, &fields->items[fields->count++]);
    } while (scan_accept(scanner, ','));
    scan_expect(scanner, ']');
}

static Cell *header_member(Header *header, Cell name)
{
    return is(name, "action")      ? &header->action
           : is(name, "xid")       ? &header->xid
           : is(name, "timestamp") ? &header->timestamp
           : is(name, "lsn")       ? &header->lsn
           : is(name, "nextlsn")   ? &header->next_lsn
           : is(name, "schema")    ? &header->schema
           : is(name, "table")     ? &header->table
                                   : NULL;
}

static void scan_message(Wal2json *self, JsonScanner *scanner, Header *header)
{
    self->new.count = self->old.count = 0;
    scan_expect(scanner, '{');
    do {
        Cell name = scan_member_name(scanner);
        if (is(name, "columns") || is(name, "identity")) {
            scan_fields(scanner, is(name, "columns") ? &self->new : &self->old);
            continue;
        }
        Cell value = scan_scalar(scanner, "");
        Cell *member = header_member(header, name);
        if (member != NULL)
            *member = value;
    } while (scan_accept(scanner, ','));
    scan_expect(scanner, '}');
    if (scanner->at != scanner->end)
        scan_spoil(scanner);
}

static void sign_name(GString *signature, Cell name, uint32_t number)
{
    const uint32_t head[] = {name.size, number};
    g_string_append_len(signature, (const char *)head, sizeof head);
    g_string_append_len(signature, name.data, name.size);
}

static void sign_fields(GString *signature, const Fields *fields)
{
    for (size_t i = 0; i < fields->count; i++)
        sign_name(signature, fields->items[i].name, fields->items[i].type_id);
}

static void place_fields(Relation *relation, const Fields *fields, size_t *places)
{
    for (size_t i = 0; i < fields->count; i++) {
        const Field *field = &fields->items[i];
        size_t place = 0;
        while (place < relation->column_count && !is(field->name, relation->columns[place].name))
            place++;
        if (place == relation->column_count)
            relation->columns[relation->column_count++] = (RelationColumn){
                .name = g_strndup(field->name.data, field->name.size), .type_id = field->type_id};
        places[i] = place;
    }
}

static TupleLayout *layout_new(const Wal2json *self, const Header *header, bool partial)
{
    size_t count = self->new.count + self->old.count;
    g_autofree char *schema = g_strndup(header->schema.data, header->schema.size);
    g_autofree char *table = g_strndup(header->table.data, header->table.size);
    TupleLayout *layout = g_malloc(sizeof *layout + count * sizeof(size_t));
    Relation *relation = layout->relation = relation_new(schema, table, count);
    relation->column_count = 0;
    relation->partial = partial;

    /* The longer list goes first, so that the columns keep the table's order where they can. */
    size_t *old_places = layout->places + self->new.count;
    if (self->old.count > self->new.count)
        place_fields(relation, &self->old, old_places);
    place_fields(relation, &self->new, layout->places);
    place_fields(relation, &self->old, old_places);
    for (size_t i = 0; i < self->old.count; i++)
        relation->columns[old_places[i]].in_identity = true;
    return layout;
}

static void layout_free(void *data)
{
    TupleLayout *layout = data;
    relation_free(layout->relation);
    g_free(layout);
}

static const TupleLayout *find_layout(Wal2json *self, const Header *header, bool partial)
{
    GString *signature = g_string_truncate(self->signature, 0);
    sign_name(signature, header->schema, partial);
    sign_name(signature, header->table, (uint32_t)self->new.count);
    sign_fields(signature, &self->new);
    sign_fields(signature, &self->old);
    TupleLayout *layout = g_hash_table_lookup(self->layouts, signature);
    if (layout != NULL)
        return layout;

    if (self->columns_kept > MOST_COLUMNS_KEPT) {
        g_hash_table_remove_all(self->layouts);
        self->columns_kept = 0;
    }
    layout = layout_new(self, header, partial);
    self->columns_kept += 1 + layout->relation->column_count;
    g_hash_table_insert(self->layouts, g_string_new_len(signature->str, (gssize)signature->len),
                        layout);
    return layout;
}

static const Cell *spread(const Fields *fields, const size_t *places, Cell *cells, size_t count,
                          CellState absent)
{
    for (size_t i = 0; i < count; i++)
        cells[i] = (Cell){.state = absent};
    for (size_t i = 0; i < fields->count; i++)
        cells[places[i]] = fields->items[i].value;
    return cells;
}

static void read_change(Wal2json *self, const Header *header, Operation operation, Event *event)
{
    const TupleLayout *layout = find_layout(self, header, operation != OPERATION_INSERT);
    size_t count = layout->relation->column_count;
    event->kind = EVENT_CHANGE;
    event->relation = layout->relation;
    event->change = (Change){.operation = operation,
                             .transaction = self->transaction,
                             .xid = self->xid,
                             .time = self->time};
    if (operation != OPERATION_DELETE)
        event->change.row =
            spread(&self->new, layout->places, self->row_cells, count, CELL_UNCHANGED);
    if (self->old.count > 0)
        event->change.old =
            spread(&self->old, layout->places + self->new.count, self->old_cells, count, CELL_NULL);
}

/* Returns false for an action that is unknown, or lacks what it needs. */
static bool read_action(Wal2json *self, JsonScanner *scanner, const Header *header, Event *event)
{
    bool named = header->schema.size > 0 && header->table.size > 0;
    if (is(header->action, "B")) {
        event->kind = EVENT_BEGIN;
        event->lsn = self->transaction = to_lsn(scanner, header->lsn);
        event->time = self->time = to_time(scanner, header->timestamp);
        event->xid = self->xid = to_id(scanner, header->xid);
    } else if (is(header->action, "C")) {
        event->kind = EVENT_COMMIT;
        event->lsn = to_lsn(scanner, header->next_lsn);
        event->time = to_time(scanner, header->timestamp);
    } else if (named && is(header->action, "I") && self->old.count == 0) {
        read_change(self, header, OPERATION_INSERT, event);
    } else if (named && is(header->action, "U")) {
        read_change(self, header, OPERATION_UPDATE, event);
    } else if (named && is(header->action, "D") && self->old.count > 0) {
        read_change(self, header, OPERATION_DELETE, event);
    } else if (named && is(header->action, "T")) {
        self->truncated = find_layout(self, header, true)->relation;
        event->kind = EVENT_TRUNCATE;
        event->time = self->time;
        event->truncated = &self->truncated;
        event->truncated_count = 1;
    } else {
        return is(header->action, "M");
    }
    return true;
}

static bool decode(Decoder *decoder, const char *message, size_t size, Event *event, Error *err)
{
    Wal2json *self = (Wal2json *)decoder;
    JsonScanner scanner = {.at = message,
                           .end = message + size,
                           .spare = g_string_set_size(self->spare, size + 1)->str};
    Header header = {0};
    *event = (Event){.kind = EVENT_NONE};
    scan_message(self, &scanner, &header);
    if (!scanner.bad && read_action(self, &scanner, &header, event) && !scanner.bad)
        return true;
    error_set(err, ERROR_FAILED, "cannot decode a message from wal2json");
    error_detail(err, "It has %zu bytes.", size);
    return error_hint(err, "Use wal2json 2.4 or later, or set source.plugin to \"pgoutput\".");
}

static void wal2json_free(Decoder *decoder)
{
    Wal2json *self = (Wal2json *)decoder;
    g_hash_table_unref(self->layouts);
    g_string_free(self->signature, true);
    g_string_free(self->spare, true);
    g_free(self);
}

static void signature_free(void *signature)
{
    g_string_free(signature, true);
}

Decoder *wal2json_decoder_new(void)
{
    Wal2json *self = g_new0(Wal2json, 1);
    self->decoder = (Decoder){.decode = decode, .free = wal2json_free};
    self->layouts = g_hash_table_new_full((GHashFunc)g_string_hash, (GEqualFunc)g_string_equal,
                                          signature_free, layout_free);
    self->signature = g_string_new(NULL);
    self->spare = g_string_new(NULL);
    return &self->decoder;
}
