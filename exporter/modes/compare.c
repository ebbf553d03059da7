/*
 * The rows are spooled as they are read, because which of them changed is known only at the end. A
 * second read would be no cheaper, and on a source with no snapshots it could see other rows.
 */
#include "exporter/modes/compare.h"

#include "common/batch/reader.h"
#include "exporter/modes/matcher.h"
#include "exporter/modes/spool.h"
#include "exporter/tables/mask.h"

#include <string.h>

#define ROW_BLOCK_BYTES ((size_t)1 << 20)
#define DIGEST_HEX_SIZE (2 * sizeof(Digest) + 1)

enum { FIELD_KEY, FIELD_DIGEST, FIELD_COUNT };

/* In the spool, the row's text follows. */
typedef struct {
    Digest digest;
    uint32_t size;
    uint32_t operation;
} Header;

typedef struct {
    Sink sink;
    Comparison *comparison;
    const Shape *shape;
    Masker *masker;
    GChecksum *md5;
    Matcher *matcher;
    Spool *rows;
    Cell *cells;     /* a row, and room for its operation */
    Cell *key_cells; /* its key */
    GString *record, *key, *scratch;
    char key_hex[DIGEST_HEX_SIZE];
    uint32_t number; /* of the row that is being read back */
    Stager *changes, *digests;
} Comparer;

static void comparer_clear(Comparer *comparer)
{
    masker_free(comparer->masker);
    g_checksum_free(comparer->md5);
    matcher_free(comparer->matcher);
    spool_free(comparer->rows);
    g_free(comparer->cells);
    g_free(comparer->key_cells);
    g_string_free(comparer->record, true);
    g_string_free(comparer->key, true);
    g_string_free(comparer->scratch, true);
    stager_free(comparer->changes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Comparer, comparer_clear)

Step *compare_new_digests(void)
{
    g_autoptr(Shape) shape = shape_new("", "digests", FIELD_COUNT);
    shape_add_column(shape, "key", type_named("text"));
    shape_add_column(shape, "digest", type_named("text"));
    return step_new(ACTION_GATHER, shape, NULL);
}

/* Of a digit that hex_encode wrote; the file's own hash vouches for that. */
static int digit_value(char digit)
{
    return (digit & 0xf) + 9 * (digit >> 6);
}

static bool digest_parse(Cell hex, Digest *digest)
{
    uint8_t *bytes = (uint8_t *)digest;
    for (size_t i = 0; hex.size == 2 * sizeof *digest && i < sizeof *digest; i++)
        bytes[i] = (uint8_t)(digit_value(hex.data[2 * i]) * 16 + digit_value(hex.data[2 * i + 1]));
    return hex.size == 2 * sizeof *digest;
}

/* The key as the digests keep it: a line of CSV or, if nobody will need its values, a digest. */
static Cell key_of(Comparer *comparer, const Cell *cells)
{
    const Shape *shape = comparer->shape;
    for (size_t i = 0; i < shape->key_count; i++)
        comparer->key_cells[i] = cells[shape->key[i]];
    GString *line = g_string_truncate(comparer->key, 0);
    csv_append_row(line, comparer->key_cells, shape->key_count, NULL_TEXT);
    if (comparer->comparison->finds_vanished)
        return cell_of(line->str, line->len - 1);
    Digest digest = md5_of(comparer->md5, line->str, line->len);
    hex_encode(&digest, sizeof digest, comparer->key_hex);
    return cell_of(comparer->key_hex, DIGEST_HEX_SIZE - 1);
}

static const Cell *row_of_key(Comparer *comparer, const Cell *key)
{
    const Shape *shape = comparer->shape;
    for (size_t i = 0; i < shape->column_count; i++)
        comparer->cells[i] = NULL_CELL;
    for (size_t i = 0; i < shape->key_count; i++)
        comparer->cells[shape->key[i]] = key[i];
    return comparer->cells;
}

static bool has_whole_key(const Shape *shape, const Cell *cells)
{
    for (size_t i = 0; i < shape->key_count; i++)
        if (cells[shape->key[i]].state != CELL_VALUE)
            return false;
    return true;
}

static bool take(Comparer *comparer, const Cell *plain, char operation, Error *err)
{
    const Cell *cells = masker_row(comparer->masker, plain);
    if (!has_whole_key(comparer->shape, cells))
        return operation == ROW_DELETE || comparison_refuse_key(KEY_HAS_NULL, err);
    GString *record = g_string_set_size(comparer->record, sizeof(Header));
    csv_append_row(record, cells, comparer->shape->column_count, NULL_TEXT);
    size_t size = record->len - sizeof(Header);
    Header header = {.size = (uint32_t)size, .operation = (uint32_t)operation};
    if (operation == ROW_UPSERT)
        header.digest = md5_of(comparer->md5, record->str + sizeof header, size);
    memcpy(record->str, &header, sizeof header);
    Cell key = key_of(comparer, cells);
    return matcher_add(comparer->matcher, LIST_LATER, md5_of(comparer->md5, key.data, key.size),
                       header.digest, err) &&
           spool_write(comparer->rows, 0, record->str, record->len, err);
}

static bool take_row(Sink *sink, const Cell *cells, Error *err)
{
    return take((Comparer *)sink, cells, ROW_UPSERT, err);
}

static bool take_outside_key(Sink *sink, const Cell *key, Error *err)
{
    Comparer *comparer = (Comparer *)sink;
    return take(comparer, row_of_key(comparer, key), ROW_DELETE, err);
}

static bool read_source(Comparer *comparer, Source *source, Error *err)
{
    Selection selection = comparer->comparison->selection;
    comparer->sink.row = take_row;
    if (!source->ops->read(source, &selection, &comparer->sink, err))
        return false;
    if (!comparer->comparison->reads_outside)
        return true;
    const Shape *shape = comparer->shape;
    g_autofree size_t *key = g_new(size_t, shape->key_count);
    for (size_t i = 0; i < shape->key_count; i++)
        key[i] = selection.columns[shape->key[i]];
    selection.columns = key;
    selection.column_count = shape->key_count;
    selection.outside = true;
    comparer->sink.row = take_outside_key;
    return source->ops->read(source, &selection, &comparer->sink, err);
}

static bool read_earlier(Comparer *comparer, RowConsumer *consume, Error *err)
{
    const Step *earlier = comparer->comparison->earlier;
    comparer->number = 0;
    for (guint i = 0; i < earlier->files->len; i++)
        if (!reader_rows(comparer->comparison->store, earlier->files->pdata[i], NULL,
                         earlier->null_marker, FIELD_COUNT, consume, comparer, err))
            return false;
    return true;
}

static bool take_earlier(void *context, Cell *fields, Error *err)
{
    Comparer *comparer = context;
    Digest digest;
    if (fields[FIELD_KEY].state != CELL_VALUE || !digest_parse(fields[FIELD_DIGEST], &digest))
        return reader_damage(err, "a file of digests", "has a row that is none");
    return matcher_add(comparer->matcher, LIST_EARLIER,
                       md5_of(comparer->md5, fields[FIELD_KEY].data, fields[FIELD_KEY].size),
                       digest, err);
}

static bool stage_change(Comparer *comparer, char operation, Error *err)
{
    comparer->cells[comparer->shape->column_count] = cell_of(&operation, 1);
    return stager_write(comparer->changes, comparer->cells, err);
}

static bool stage_vanished(void *context, Cell *fields, Error *err)
{
    Comparer *comparer = context;
    if (!matcher_marked(comparer->matcher, LIST_EARLIER, comparer->number++))
        return true;
    GString *line = g_string_truncate(comparer->key, 0);
    g_string_append_len(line, fields[FIELD_KEY].data, fields[FIELD_KEY].size);
    g_string_append_c(line, '\n');
    if (!csv_split(line->str, line->len, NULL_TEXT, comparer->key_cells, comparer->shape->key_count,
                   comparer->scratch))
        return reader_damage(err, "a file of digests", "has a key of another table");
    row_of_key(comparer, comparer->key_cells);
    return stage_change(comparer, ROW_DELETE, err);
}

static bool stage_block(void *context, const char *data, size_t size, Error *err)
{
    Comparer *comparer = context;
    Header header;
    for (const char *at = data; at < data + size; at += header.size) {
        memcpy(&header, at, sizeof header);
        at += sizeof header;
        if (!csv_split(at, header.size, NULL_TEXT, comparer->cells, comparer->shape->column_count,
                       comparer->scratch))
            return error_set(err, ERROR_USAGE, "it has a row that is over 1 GB as text");
        char hex[DIGEST_HEX_SIZE];
        hex_encode(&header.digest, sizeof header.digest, hex);
        Cell fields[] = {key_of(comparer, comparer->cells), cell_of(hex, sizeof hex - 1)};
        bool changed = matcher_marked(comparer->matcher, LIST_LATER, comparer->number++);
        if (!stager_write(comparer->digests, fields, err) ||
            (changed && comparer->changes != NULL &&
             !stage_change(comparer, (char)header.operation, err)))
            return false;
    }
    return true;
}

static bool stage_later(Comparer *comparer, Error *err)
{
    const Comparison *comparison = comparer->comparison;
    g_autoptr(StagingArea) area = staging_new(comparison->store, comparison->folder);
    g_autoptr(Stager) digests = comparer->digests = stager_new(area, comparison->later);
    comparer->number = 0;
    return spool_read(comparer->rows, 0, stage_block, comparer, err) &&
           stager_finish(digests, err) && staging_wait(area, err);
}

static void open_step(Comparer *comparer, const char *copy)
{
    Step *step = step_new(copy != NULL ? ACTION_GATHER : ACTION_MERGE, comparer->shape, copy);
    step->layout = copy != NULL ? LAYOUT_PLAIN : LAYOUT_KEYED;
    g_ptr_array_add(comparer->comparison->steps, step);
    comparer->changes = stager_new(comparer->comparison->area, step);
}

bool compare_here(Source *source, const TablePlan *plan, Comparison *comparison, const char *copy,
                  Error *err)
{
    g_auto(Comparer) comparer = {.comparison = comparison,
                                 .shape = plan->shape,
                                 .masker = masker_new(plan),
                                 .md5 = g_checksum_new(G_CHECKSUM_MD5),
                                 .matcher = matcher_new(comparison->sent),
                                 .rows = spool_new(1, ROW_BLOCK_BYTES, true),
                                 .cells = g_new(Cell, plan->shape->column_count + 1),
                                 .key_cells = g_new(Cell, plan->shape->key_count),
                                 .record = g_string_new(NULL),
                                 .key = g_string_new(NULL),
                                 .scratch = g_string_new(NULL)};
    Matches matches;
    if (!read_earlier(&comparer, take_earlier, err) || !read_source(&comparer, source, err) ||
        !matcher_finish(comparer.matcher, &matches, err))
        return false;
    if (matches.key_repeats)
        return comparison_refuse_key(KEY_REPEATS, err);

    bool deletes = matches.vanished > 0 && comparison_deletes(comparison, matches.surviving);
    comparison->differs =
        matches.changed > 0 || (matches.vanished > 0 && comparison->finds_vanished);
    if (comparison->steps != NULL && (matches.marked > 0 || deletes || copy != NULL))
        open_step(&comparer, copy);
    return !comparison->differs ||
           (stage_later(&comparer, err) &&
            (!deletes || read_earlier(&comparer, stage_vanished, err)) &&
            (comparer.changes == NULL || stager_finish(comparer.changes, err)));
}
