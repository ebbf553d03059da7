/* Reads rows with COPY, whose CSV is mostly staged as it is, whole or in ranges of pages. */
#include "exporter/sources/postgres/postgres.h"

#include "common/base/clock.h"
#include "common/db/quote.h"

#include <inttypes.h>
#include <string.h>

/* Small enough that the importer loads while the export goes on, and that locks are brief. */
#define LEAST_PIECE_BYTES (INT64_C(24) << 20)
#define MOST_PIECE_BYTES (INT64_C(1) << 30)
#define PIECES_PER_WORKER 8
#define SPLIT_MARKER "\\N"

typedef struct {
    const Heap *heap;   /* NULL for the whole table */
    int64_t first, end; /* pages; an end of 0 is open */
} Piece;

static void add_piece(GPtrArray *pieces, const Heap *heap, int64_t first, int64_t end)
{
    g_ptr_array_add(pieces, g_memdup2(&(Piece){heap, first, end}, sizeof(Piece)));
}

static bool has_readable_heaps(const SourceTable *table)
{
    for (guint i = 0; i < table->heaps->len; i++)
        if (!g_array_index(table->heaps, Heap, i).readable)
            return false;
    return table->heaps->len > 0;
}

GPtrArray *postgres_split(Source *source, const SourceTable *table, Error *err)
{
    Db *db = postgres_db(source);
    g_autoptr(GPtrArray) pieces = g_ptr_array_new_with_free_func(g_free);
    if (!has_readable_heaps(table)) {
        add_piece(pieces, NULL, 0, 0);
        return g_steal_pointer(&pieces);
    }
    g_autoptr(GString) sql = g_string_new("SELECT pg_relation_size(id), "
                                          "current_setting('block_size') FROM unnest('{");
    for (guint i = 0; i < table->heaps->len; i++)
        g_string_append_printf(sql, "%s%u", i > 0 ? "," : "",
                               g_array_index(table->heaps, Heap, i).id);
    g_string_append(sql, "}'::oid[]) AS id");
    g_autoptr(PGresult) sizes = db_query(db, sql->str, err);
    if (sizes == NULL)
        return NULL;

    for (guint i = 0; i < table->heaps->len; i++) {
        const Heap *heap = &g_array_index(table->heaps, Heap, i);
        int64_t bytes = db_int(sizes, (int)i, 0), page = db_int(sizes, (int)i, 1);
        int64_t share = bytes / (PIECES_PER_WORKER * source->config->source.database.workers);
        int64_t step = CLAMP(share, LEAST_PIECE_BYTES, MOST_PIECE_BYTES) / page;
        int64_t first = 0;
        /* Before 14, each range would scan the whole table. */
        for (; db->version >= 140000 && first + step < bytes / page; first += step)
            add_piece(pieces, heap, first, first + step);
        add_piece(pieces, heap, first, 0);
    }
    return g_steal_pointer(&pieces);
}

static const Heap *chosen_heap(const Selection *selection)
{
    return selection->piece == NULL ? NULL : ((const Piece *)selection->piece)->heap;
}

static void append_relation(GString *sql, const Selection *selection)
{
    const SourceTable *table = selection->table;
    const Heap *heap = chosen_heap(selection);
    if (table->rule.query != NULL) {
        g_autofree char *query = source_table_query(table);
        g_string_append_printf(sql, " FROM (%s) AS ", query);
        sql_append_name(sql, table->name);
    } else if (heap != NULL && table->partitioned) {
        g_string_append(sql, " FROM ONLY ");
        sql_append_table(sql, heap->schema, heap->name);
        g_string_append(sql, " AS ");
        sql_append_name(sql, table->name);
    } else {
        g_string_append(sql, table->partitioned ? " FROM " : " FROM ONLY ");
        sql_append_table(sql, table->schema, table->name);
    }
}

void postgres_append_from(GString *sql, const Selection *selection)
{
    const Piece *piece = selection->piece;
    append_relation(sql, selection);
    g_string_append(sql, " WHERE true");
    if (piece != NULL && piece->first > 0)
        g_string_append_printf(sql, " AND ctid >= '(%" PRId64 ",0)'", piece->first);
    if (piece != NULL && piece->end > 0)
        g_string_append_printf(sql, " AND ctid < '(%" PRId64 ",0)'", piece->end);
    if (selection->table->rule.where != NULL)
        g_string_append_printf(sql, " AND (%s\n)%s", selection->table->rule.where,
                               selection->outside ? " IS NOT TRUE" : "");
    if (selection->condition != NULL)
        g_string_append_printf(sql, " AND (%s)", selection->condition);
}

/* The catalog's rows show the snapshot, while these functions show the present. */
static void append_unchanged_test(GString *sql, const Selection *selection)
{
    const SourceTable *table = selection->table;
    const Heap *heap = chosen_heap(selection);
    g_string_append(sql,
                    "SELECT coalesce(bool_and(to_regclass(format('%I.%I', n.nspname, c.relname))"
                    " IS NOT DISTINCT FROM c.oid"
                    " AND coalesce(pg_relation_filenode(c.oid), 0) = c.relfilenode"
                    " AND c.relispartition <= (pg_partition_root(c.oid) IS NOT NULL)"
                    " AND NOT EXISTS (SELECT FROM pg_attribute a WHERE a.attrelid = c.oid"
                    "  AND a.attnum > 0 AND NOT a.attisdropped AND a.attname IS DISTINCT FROM"
                    "  (pg_identify_object_as_address(c.tableoid, c.oid, a.attnum))"
                    ".object_names[3])), false)"
                    " FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace");
    g_string_append_printf(sql, " WHERE c.oid IN (%u", heap != NULL ? heap->id : table->id);
    for (guint i = 0; heap == NULL && table->partitioned && i < table->heaps->len; i++)
        if (g_array_index(table->heaps, Heap, i).readable)
            g_string_append_printf(sql, ",%u", g_array_index(table->heaps, Heap, i).id);
    g_string_append(sql, ")");
}

/* To an older snapshot, a table that was truncated or rewritten looks empty, with no error. */
static bool lock_unchanged(const PostgresSource *postgres, const Selection *selection, Error *err)
{
    g_autoptr(GString) sql = g_string_new(NULL);
    if (postgres->joined)
        g_string_printf(sql,
                        "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
                        "SET TRANSACTION SNAPSHOT '%s';",
                        postgres->snapshot);
    if (selection->table->rule.query != NULL)
        return sql->len == 0 || db_execute(postgres->db, sql->str, err);
    g_string_append(sql, "SELECT");
    append_relation(sql, selection);
    g_string_append(sql, " LIMIT 0;");
    append_unchanged_test(sql, selection);

    g_autoptr(PGresult) result = db_query(postgres->db, sql->str, err);
    if (result == NULL && !error_has_code(err, "42P01") && !error_has_code(err, "42704"))
        return false;
    return (result != NULL && db_bool(result, 0, 0)) ||
           error_set(err, ERROR_TRANSIENT, "the table was altered after the snapshot was taken");
}

/* With a NULL marker of our own, COPY would leave empty strings and outer blanks unquoted. */
static bool may_need_quotes(const Type *type)
{
    return type->kind == TYPE_CHAR || type->kind == TYPE_VARCHAR || type->kind == TYPE_TEXT ||
           type->kind == TYPE_BINARY || type->kind == TYPE_JSON || type->kind == TYPE_OTHER;
}

static char *copy_statement(const PostgresSource *postgres, const Selection *selection,
                            const char *marker, bool as_staged)
{
    GString *sql = g_string_new("COPY (SELECT ");
    g_autoptr(GString) quoted = g_string_new(NULL);
    for (size_t i = 0; i < selection->column_count; i++) {
        const SourceColumn *column = &selection->table->columns[selection->columns[i]];
        g_string_append(sql, i > 0 ? ", " : "");
        g_string_append(sql, selection->highest ? "max(" : "(");
        sql_append_name(sql, column->column.name);
        g_string_append_printf(sql, ") AS redferry_%zu", i);
        if (as_staged && may_need_quotes(&column->column.type))
            g_string_append_printf(quoted, "%sredferry_%zu", quoted->len > 0 ? ", " : "", i);
    }
    postgres_append_from(sql, selection);
    g_string_append_printf(sql, ") TO STDOUT (FORMAT csv, NULL '%s'", marker);
    if (quoted->len > 0)
        g_string_append_printf(sql, ", FORCE_QUOTE (%s)", quoted->str);
    g_string_append(sql, postgres->joined ? "); COMMIT" : ")");
    return g_string_free(sql, false);
}

/* Takes COPY's rows apart, for a sink that wants cells or for values that must be converted. */
typedef struct {
    Sink sink;
    Sink *next;
    const Selection *selection;
    size_t *converted;
    size_t converted_count;
    Cell *cells;
    char (*money)[MONEY_TEXT_SIZE];
    GString *scratch;
} Splitter;

static bool split_row(Sink *sink, const char *row, size_t size, Error *err)
{
    Splitter *splitter = (Splitter *)sink;
    const Selection *selection = splitter->selection;
    Cell *cells = splitter->cells;
    if (!csv_split(row, size, cell_of(SPLIT_MARKER, strlen(SPLIT_MARKER)), cells,
                   selection->column_count, splitter->scratch))
        return error_set(err, ERROR_FAILED, "the source sent a row that is not valid CSV");
    for (size_t i = 0; i < splitter->converted_count; i++) {
        size_t column = splitter->converted[i];
        cells[column] = postgres_stage_value(&selection->table->columns[selection->columns[column]],
                                             cells[column], splitter->money[i]);
    }
    return splitter->next->row(splitter->next, cells, err);
}

static bool pass_rows(Db *db, Sink *sink, Error *err)
{
    for (;;) {
        char *row = NULL;
        int size = PQgetCopyData(db->conn, &row, true);
        if (size < 0)
            break;
        bool passed = size == 0 ? db_wait(db, HOURS, err) : sink->csv(sink, row, (size_t)size, err);
        PQfreemem(row);
        if (!passed)
            return false;
    }
    g_autoptr(PGresult) result = db_finish(db, err);
    return result != NULL;
}

bool postgres_read(Source *source, const Selection *selection, Sink *sink, Error *err)
{
    const PostgresSource *postgres = (const PostgresSource *)source;
    size_t count = selection->column_count;
    g_autofree size_t *converted = g_new(size_t, count);
    g_autofree Cell *cells = g_new(Cell, count);
    g_autofree void *money = g_malloc(count * MONEY_TEXT_SIZE);
    g_autoptr(GString) scratch = g_string_new(NULL);
    Splitter splitter = {.sink = {.csv = split_row, .null_marker = SPLIT_MARKER},
                         .next = sink,
                         .selection = selection,
                         .converted = converted,
                         .cells = cells,
                         .money = money,
                         .scratch = scratch};
    for (size_t i = 0; i < count; i++)
        if (postgres_needs_staging(&selection->table->columns[selection->columns[i]]))
            converted[splitter.converted_count++] = i;
    bool as_staged = sink->csv != NULL && splitter.converted_count == 0;
    Sink *first = as_staged ? sink : &splitter.sink;
    g_autofree char *sql = copy_statement(postgres, selection, first->null_marker, as_staged);
    return lock_unchanged(postgres, selection, err) && db_execute(postgres->db, sql, err) &&
           pass_rows(postgres->db, first, err);
}

PGresult *postgres_aggregate(Source *source, const Selection *selection, const char *list,
                             Error *err)
{
    const PostgresSource *postgres = (const PostgresSource *)source;
    g_autoptr(GString) sql = g_string_new("SELECT ");
    g_string_append(sql, list);
    postgres_append_from(sql, selection);
    if (!lock_unchanged(postgres, selection, err))
        return NULL;
    g_autoptr(PGresult) result = db_query(postgres->db, sql->str, err);
    if (result == NULL || (postgres->joined && !db_execute(postgres->db, "COMMIT", err)))
        return NULL;
    return g_steal_pointer(&result);
}
