#include "common/batch/stager.h"

#include "common/base/thread.h"
#include "common/batch/batch.h"
#include "common/batch/fit.h"
#include "common/batch/uploader.h"

#include <string.h>
#include <zstd.h>

#define FILE_BYTES ((size_t)16 << 20)
/* Rows that compress very well must still spread over files that load in parallel. */
#define FILE_RAW_BYTES (INT64_C(256) << 20)
#define BLOCK_BYTES ((size_t)128 << 10)
#define COMPRESSION_LEVEL 1

struct StagingArea {
    Store *store;
    Uploader *uploader;
    char *marker;
    char *attempt;
    pthread_mutex_t lock; /* guards the two below */
    char *folder;
    unsigned serial;
};

/* The file being written: rows gather in `block`, and pass through zstd into `body`. */
typedef struct {
    bool unfit;
    int helpers; /* threads that compress */
    ZSTD_CCtx *zstd;
    GString *block, *body;
    int64_t rows, raw_bytes;
} OpenFile;

struct Stager {
    StagingArea *area;
    Step *step;
    Cell marker;
    char *folder;
    size_t field_count;
    Type *types;        /* each column's on Redshift */
    size_t safe_length; /* a row no longer than this needs no look at its values */
    Cell *cells;
    GString *scratch;
    OpenFile fit, unfit;
};

StagingArea *staging_new(Store *store, const char *folder)
{
    g_autofree char *noise = random_hex(16);
    StagingArea *area = g_new0(StagingArea, 1);
    area->store = store;
    area->uploader = uploader_new(store);
    area->marker = g_strconcat("N", noise, NULL);
    area->attempt = random_hex(8);
    area->folder = g_strdup(folder);
    pthread_mutex_init(&area->lock, NULL);
    return area;
}

void staging_free(StagingArea *area)
{
    if (area == NULL)
        return;
    uploader_free(area->uploader);
    g_free(area->marker);
    g_free(area->attempt);
    g_free(area->folder);
    g_free(area);
}

void staging_move(StagingArea *area, const char *folder)
{
    LOCKED(&area->lock);
    g_free(area->folder);
    area->folder = g_strdup(folder);
}

char *staging_new_folder(StagingArea *area)
{
    LOCKED(&area->lock);
    return g_strdup_printf("%s%s/%06u/", area->folder, area->attempt, ++area->serial);
}

const char *staging_null_marker(const StagingArea *area)
{
    return area->marker;
}

bool staging_add_manifest(StagingArea *area, Step *step, Error *err)
{
    for (guint i = 0; i < step->files->len; i++) {
        const StagedFile *file = step->files->pdata[i];
        if (file->unfit)
            continue;
        g_autofree char *folder = g_path_get_dirname(file->key);
        g_autofree char *text = step_manifest(step, area->store);
        step->manifest = g_strconcat(folder, "/manifest.json", NULL);
        return uploader_put(area->uploader, step->manifest, g_string_new(text), NULL, err);
    }
    return true;
}

bool staging_wait(StagingArea *area, Error *err)
{
    return uploader_wait(area->uploader, err);
}

/* The longest row of this column alone that cannot hold an unfit value. */
static size_t safe_length_of(const Column *column, const Type *on_redshift)
{
    if (fit_needs_scan(on_redshift))
        return 0;
    if (on_redshift->size == TYPE_NO_SIZE)
        return REDSHIFT_MAX_ROW;
    /* Only an override can be narrower than what the source lets into the column. */
    return column->has_override ? (size_t)on_redshift->size : REDSHIFT_MAX_STRING;
}

Stager *stager_new(StagingArea *area, Step *step)
{
    const Shape *shape = step->shape;
    Stager *stager = g_new0(Stager, 1);
    stager->area = area;
    stager->step = step;
    stager->marker = cell_of(area->marker, strlen(area->marker));
    stager->field_count = step_field_count(step);
    stager->cells = g_new(Cell, stager->field_count);
    stager->scratch = g_string_new(NULL);
    stager->types = g_new(Type, shape->column_count);
    stager->safe_length = REDSHIFT_MAX_ROW;
    for (size_t i = 0; i < shape->column_count; i++) {
        stager->types[i] = type_on_redshift(column_target_type(&shape->columns[i]));
        size_t safe = safe_length_of(&shape->columns[i], &stager->types[i]);
        stager->safe_length = MIN(stager->safe_length, safe);
    }
    stager->fit.block = g_string_new(NULL);
    stager->unfit = (OpenFile){.unfit = true, .block = g_string_new(NULL)};
    g_free(step->null_marker);
    step->null_marker = g_strdup(area->marker);
    return stager;
}

void stager_compress_aside(Stager *stager)
{
    stager->fit.helpers = 1;
}

static void open_file_clear(OpenFile *file)
{
    ZSTD_freeCCtx(file->zstd);
    g_string_free(file->block, true);
    if (file->body != NULL)
        g_string_free(file->body, true);
}

void stager_free(Stager *stager)
{
    if (stager == NULL)
        return;
    open_file_clear(&stager->fit);
    open_file_clear(&stager->unfit);
    g_string_free(stager->scratch, true);
    g_free(stager->folder);
    g_free(stager->types);
    g_free(stager->cells);
    g_free(stager);
}

static bool compress_block(OpenFile *file, ZSTD_EndDirective directive, Error *err)
{
    if (file->zstd == NULL) {
        file->zstd = ZSTD_createCCtx();
        ZSTD_CCtx_setParameter(file->zstd, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
        ZSTD_CCtx_setParameter(file->zstd, ZSTD_c_nbWorkers, file->helpers);
    }
    if (file->body == NULL)
        file->body = g_string_new(NULL);
    ZSTD_inBuffer in = {file->block->str, file->block->len, 0};
    size_t unflushed = 0;
    do {
        size_t used = file->body->len;
        g_string_set_size(file->body, used + ZSTD_compressBound(MIN(in.size, BLOCK_BYTES)) + 4096);
        ZSTD_outBuffer out = {file->body->str, file->body->len, used};
        unflushed = ZSTD_compressStream2(file->zstd, &out, &in, directive);
        g_string_truncate(file->body, out.pos);
        if (ZSTD_isError(unflushed))
            return error_set(err, ERROR_FAILED, "cannot compress: %s",
                             ZSTD_getErrorName(unflushed));
    } while (in.pos < in.size || (directive == ZSTD_e_end && unflushed > 0));
    file->raw_bytes += (int64_t)in.size;
    g_string_truncate(file->block, 0);
    return true;
}

static bool close_file(Stager *stager, OpenFile *file, Error *err)
{
    if (file->rows == 0)
        return true;
    if (!compress_block(file, ZSTD_e_end, err))
        return false;
    if (stager->folder == NULL)
        stager->folder = staging_new_folder(stager->area);
    g_autofree char *key = g_strdup_printf("%s%04u%s.csv.zst", stager->folder,
                                           stager->step->files->len, file->unfit ? "-unfit" : "");
    StagedFile *staged = step_add_file(stager->step, key);
    staged->bytes = (int64_t)file->body->len;
    staged->rows = file->rows;
    staged->raw_bytes = file->raw_bytes;
    staged->unfit = file->unfit;
    sha256_hex(file->body->str, file->body->len, staged->sha256);
    file->rows = file->raw_bytes = 0;
    return uploader_put(stager->area->uploader, key, g_steal_pointer(&file->body), staged->sha256,
                        err);
}

static bool row_added(Stager *stager, OpenFile *file, Error *err)
{
    file->rows++;
    if (file->block->len < BLOCK_BYTES)
        return true;
    if (!compress_block(file, ZSTD_e_continue, err))
        return false;
    bool full = file->body->len >= FILE_BYTES || file->raw_bytes >= FILE_RAW_BYTES;
    return !full || close_file(stager, file, err);
}

static bool row_fits(const Stager *stager, const Cell *cells)
{
    for (size_t i = 0; i < stager->step->shape->column_count; i++)
        if (fit_value(&stager->types[i], cells[i]) != FIT)
            return false;
    return true;
}

/* Quoting would not save such a value from Redshift. A new session draws a new marker. */
static bool refuse_marker(const Stager *stager, const Cell *cells, Error *err)
{
    for (size_t i = 0; i < stager->field_count; i++)
        if (cells[i].state == CELL_VALUE && cells[i].size == stager->marker.size &&
            memcmp(cells[i].data, stager->marker.data, cells[i].size) == 0)
            return error_set(err, ERROR_TRANSIENT, "a value in table \"%s\" equals the NULL marker",
                             stager->step->shape->name);
    return true;
}

static bool refuse_length(const Stager *stager, Error *err)
{
    error_set(err, ERROR_USAGE, "cannot stage a row of table \"%s\" that is over 1 GB as text",
              stager->step->shape->name);
    return error_hint(err, "Leave its largest column out with exclude_columns.");
}

bool stager_write(Stager *stager, const Cell *cells, Error *err)
{
    if (!refuse_marker(stager, cells, err))
        return false;
    GString *block = stager->fit.block;
    size_t start = block->len;
    csv_append_row(block, cells, stager->field_count, stager->marker);
    size_t size = block->len - start;
    if (size > CSV_MAX_ROW)
        return refuse_length(stager, err);
    /* Only sources other than PostgreSQL have NULs, and their rows all come this way. */
    if (size <= REDSHIFT_MAX_ROW && memchr(block->str + start, '\0', size) == NULL &&
        row_fits(stager, cells))
        return row_added(stager, &stager->fit, err);
    g_string_append_len(stager->unfit.block, block->str + start, (gssize)size);
    g_string_truncate(block, start);
    return row_added(stager, &stager->unfit, err);
}

bool stager_write_csv(Stager *stager, const char *row, size_t size, Error *err)
{
    OpenFile *file = &stager->fit;
    if (size > CSV_MAX_ROW)
        return refuse_length(stager, err);
    if (size > stager->safe_length || memmem(row, size, stager->marker.data, stager->marker.size)) {
        if (!csv_split(row, size, stager->marker, stager->cells, stager->field_count,
                       stager->scratch))
            return error_set(err, ERROR_FAILED, "a row of table \"%s\" is not valid CSV",
                             stager->step->shape->name);
        if (!refuse_marker(stager, stager->cells, err))
            return false;
        if (size > REDSHIFT_MAX_ROW || !row_fits(stager, stager->cells))
            file = &stager->unfit;
    }
    g_string_append_len(file->block, row, (gssize)size);
    return row_added(stager, file, err);
}

bool stager_finish(Stager *stager, Error *err)
{
    return close_file(stager, &stager->fit, err) && close_file(stager, &stager->unfit, err);
}
