#include "importer/targets/bulk.h"

#include "common/base/digest.h"
#include "common/base/log.h"
#include "common/base/stop.h"
#include "common/db/quote.h"
#include "common/db/redshift_auth.h"
#include "importer/targets/redshift_copy.h"
#include "importer/targets/wire.h"

#include <inttypes.h>
#include <zstd.h>

#define POSTGRES_BUFFER ((size_t)128 << 10)
/* A shorter one might equal a real value. */
#define SHORTEST_STAND_IN 16
#define REDSHIFT_BUFFER ((size_t)24 << 20)

struct Bulk {
    Target *target;
    const Table *table;
    TableColumn *const *columns;
    size_t count;
    char *marker;
    int64_t rows;      /* in the present COPY */
    int64_t wire_rows; /* in a binary one that has ended */
    GString *buffer;
    bool has_binary;
    Cell *adapted;
    bool copying;        /* PostgreSQL is in COPY's data phase */
    Wire *wire;          /* PostgreSQL: NULL while the rows go as CSV */
    GString *prefixed;   /* PostgreSQL: binary cells, with their \x */
    char *folder;        /* Redshift: where the files go */
    GPtrArray *uploaded; /* Redshift: their keys */
    bool *had_empty;     /* Redshift: for each column, whether it met empty binary */
    char *empty_as;      /* Redshift: what stands for that, which COPY would load as NULL */
};

static bool begin_copy(Bulk *bulk, Error *err)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    copy_append_head(sql, bulk->table, bulk->columns, bulk->count);
    if (bulk->wire != NULL) {
        g_string_append(sql, " FROM STDIN (FORMAT binary)");
        wire_begin(bulk->buffer);
    } else {
        g_string_append_printf(sql, " FROM STDIN (FORMAT csv, NULL '%s')", bulk->marker);
    }
    if (!target_execute(bulk->target, sql->str, NULL, err))
        return false;
    bulk->copying = bulk->target->mode == TARGET_WRITE;
    return true;
}

Bulk *bulk_open(Target *target, const Table *table, TableColumn *const *columns, size_t count,
                const char *null_marker, Error *err)
{
    g_autoptr(Bulk) bulk = g_new(Bulk, 1);
    g_autofree char *id = random_hex(8);
    *bulk = (Bulk){.target = target,
                   .table = table,
                   .columns = columns,
                   .count = count,
                   .marker = g_strdup(null_marker),
                   .buffer = g_string_new(NULL),
                   .adapted = g_new(Cell, count),
                   .prefixed = g_string_new(NULL),
                   .folder = g_strconcat(SCRATCH_PREFIX, id, "/", NULL),
                   .uploaded = g_ptr_array_new_with_free_func(g_free),
                   .had_empty = g_new0(bool, count),
                   .empty_as = g_malloc(2 * strlen(null_marker) + 1)};
    hex_encode(null_marker, strlen(null_marker), bulk->empty_as);
    for (size_t i = 0; i < count; i++)
        bulk->has_binary |= columns[i]->type.kind == TYPE_BINARY;
    bulk->wire = target->engine == ENGINE_POSTGRES ? wire_new(columns, count) : NULL;
    bool ready = target->engine == ENGINE_REDSHIFT ? redshift_reaches(target->store, "target", err)
                                                   : begin_copy(bulk, err);
    return ready ? g_steal_pointer(&bulk) : NULL;
}

void bulk_free(Bulk *bulk)
{
    if (bulk == NULL)
        return;
    Error err;
    if (bulk->copying && PQputCopyEnd(bulk->target->db->conn, "abandoned") == 1)
        PQclear(db_finish(bulk->target->db, &err));
    if (bulk->uploaded->len > 0 &&
        !store_remove(bulk->target->store, (const char *const *)bulk->uploaded->pdata,
                      bulk->uploaded->len, &err))
        log_failure(LOG_WARNING, &err);
    g_ptr_array_unref(bulk->uploaded);
    g_string_free(bulk->buffer, true);
    g_string_free(bulk->prefixed, true);
    g_free(bulk->wire);
    g_free(bulk->marker);
    g_free(bulk->adapted);
    g_free(bulk->folder);
    g_free(bulk->had_empty);
    g_free(bulk->empty_as);
    g_free(bulk);
}

bool bulk_takes_text(const Bulk *bulk)
{
    return bulk->wire == NULL && !bulk->has_binary;
}

bool bulk_text(Bulk *bulk, const char *data, size_t size, Error *err)
{
    if (stop_requested())
        return error_stopped(err);
    Db *db = bulk->target->db;
    for (size_t at = 0; bulk->copying && at < size; at += POSTGRES_BUFFER)
        if (PQputCopyData(db->conn, data + at, (int)MIN(size - at, POSTGRES_BUFFER)) != 1)
            return db_fail(db, NULL, err);
    return true;
}

void bulk_expect(Bulk *bulk, int64_t rows)
{
    bulk->rows += rows;
}

static bool upload(Bulk *bulk, Error *err)
{
    size_t room = ZSTD_compressBound(bulk->buffer->len);
    g_autofree char *packed = g_malloc(room);
    size_t size = ZSTD_compress(packed, room, bulk->buffer->str, bulk->buffer->len, 1);
    if (ZSTD_isError(size))
        return error_set(err, ERROR_FAILED, "could not compress: %s", ZSTD_getErrorName(size));
    char *key = g_strdup_printf("%s%u.csv.zst", bulk->folder, bulk->uploaded->len);
    g_ptr_array_add(bulk->uploaded, key);
    return store_put(bulk->target->store, key, packed, size, NULL, err);
}

static bool flush(Bulk *bulk, Error *err)
{
    Target *target = bulk->target;
    bool sent = bulk->buffer->len == 0 || target->mode != TARGET_WRITE ||
                (target->engine == ENGINE_REDSHIFT
                     ? upload(bulk, err)
                     : bulk_text(bulk, bulk->buffer->str, bulk->buffer->len, err));
    g_string_truncate(bulk->buffer, 0);
    return sent;
}

static int stand_in_size(const Bulk *bulk, size_t column)
{
    return MIN((int)strlen(bulk->marker), bulk->columns[column]->type.size);
}

static const Cell *adapt_binary(Bulk *bulk, const Cell *cells)
{
    size_t room = 0;
    for (size_t i = 0; i < bulk->count; i++)
        room += bulk->columns[i]->type.kind == TYPE_BINARY ? cells[i].size + 2 : 0;
    char *at = g_string_set_size(bulk->prefixed, room)->str;
    for (size_t i = 0; i < bulk->count; i++) {
        bulk->adapted[i] = cells[i];
        if (bulk->columns[i]->type.kind != TYPE_BINARY || cells[i].state != CELL_VALUE)
            continue;
        if (bulk->target->engine == ENGINE_POSTGRES) {
            bulk->adapted[i] = cell_of(at, cells[i].size + 2);
            at = mempcpy(mempcpy(at, "\\x", 2), cells[i].data, cells[i].size);
        } else if (cells[i].size == 0) {
            bulk->adapted[i] = cell_of(bulk->empty_as, 2 * (size_t)stand_in_size(bulk, i));
            bulk->had_empty[i] = true;
        }
    }
    return bulk->adapted;
}

/* One COPY has one format, so the rest of the rows get a COPY of their own. */
static bool go_over_to_csv(Bulk *bulk, Error *err)
{
    if (!bulk_finish(bulk, err))
        return false;
    g_clear_pointer(&bulk->wire, g_free);
    bulk->wire_rows = bulk->rows;
    bulk->rows = 0;
    return begin_copy(bulk, err);
}

bool bulk_row(Bulk *bulk, const Cell *cells, Error *err)
{
    if (bulk->wire != NULL && !wire_append_row(bulk->wire, bulk->buffer, cells) &&
        !go_over_to_csv(bulk, err))
        return false;
    if (bulk->wire == NULL)
        csv_append_row(bulk->buffer, bulk->has_binary ? adapt_binary(bulk, cells) : cells,
                       bulk->count, cell_of(bulk->marker, strlen(bulk->marker)));
    bulk->rows++;
    size_t limit = bulk->target->engine == ENGINE_REDSHIFT ? REDSHIFT_BUFFER : POSTGRES_BUFFER;
    return bulk->buffer->len < limit || flush(bulk, err);
}

static bool restore_empty(Bulk *bulk, size_t column, Error *err)
{
    g_autofree char *name = sql_name(bulk->columns[column]->name);
    if (stand_in_size(bulk, column) >= SHORTEST_STAND_IN)
        return target_run(bulk->target, err,
                          "UPDATE %s SET %s = ''::varbyte WHERE %s = '%.*s'::varbyte",
                          bulk->table->sql, name, name, stand_in_size(bulk, column), bulk->marker);
    error_set(err, ERROR_DECISION, "column %s is too narrow to be loaded with an empty value",
              name);
    return error_hint(err, "Make it at least varbyte(%d).", SHORTEST_STAND_IN);
}

static bool finish_redshift(Bulk *bulk, Error *err)
{
    RedshiftCopy copy = {.table = bulk->table,
                         .columns = bulk->columns,
                         .count = bulk->count,
                         .null_marker = bulk->marker,
                         .key = bulk->folder,
                         .rows = bulk->rows};
    if (bulk->rows > 0 && !redshift_copy(bulk->target, &copy, err))
        return false;
    for (size_t i = 0; i < bulk->count; i++)
        if (bulk->had_empty[i] && !restore_empty(bulk, i, err))
            return false;
    return true;
}

static bool finish_postgres(Bulk *bulk, Error *err)
{
    Db *db = bulk->target->db;
    if (!bulk->copying)
        return true;
    bulk->copying = false;
    if (PQputCopyEnd(db->conn, NULL) != 1)
        return db_fail(db, NULL, err);
    g_autoptr(PGresult) result = db_finish(db, err);
    if (result == NULL) {
        /* Only the context says which column refused a value. */
        const char *column = strstr(PQerrorMessage(db->conn), ", column ");
        if (column != NULL && err->kind == ERROR_FAILED)
            error_context(err, "%.*s", (int)strcspn(column + 2, ":\n"), column + 2);
        return false;
    }
    return copy_check_count(g_ascii_strtoll(PQcmdTuples(result), NULL, 10), bulk->rows, err);
}

bool bulk_finish(Bulk *bulk, Error *err)
{
    if (bulk->wire != NULL)
        wire_end(bulk->buffer);
    return flush(bulk, err) &&
           (bulk->target->engine == ENGINE_REDSHIFT ? finish_redshift(bulk, err)
                                                    : finish_postgres(bulk, err));
}

int64_t bulk_refused_line(const Bulk *bulk, int64_t *plain_rows)
{
    const char *place = strstr(PQerrorMessage(bulk->target->db->conn), ", line ");
    *plain_rows = bulk->wire != NULL ? bulk->rows : bulk->wire_rows;
    return place == NULL ? 0
                         : bulk->wire_rows + g_ascii_strtoll(place + strlen(", line "), NULL, 10);
}
