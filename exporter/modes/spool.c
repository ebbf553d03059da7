#include "exporter/modes/spool.h"

#include "common/base/stop.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>
#include <zstd.h>

/* The blocks live for minutes, so speed counts for more than size. */
#define COMPRESSION_LEVEL (-4)

typedef struct {
    int64_t offset;
    uint32_t stored_size, size;
} Block;

typedef struct {
    GString *open;
    GArray *blocks;
} Lane;

struct Spool {
    Lane *lanes;
    size_t lane_count, block_bytes;
    ZSTD_CCtx *zstd; /* NULL if blocks are stored as they are */
    GString *packed;
    FILE *file; /* NULL until a block is full */
    int64_t end;
};

Spool *spool_new(size_t lanes, size_t block_bytes, bool compressed)
{
    Spool *spool = g_new(Spool, 1);
    *spool = (Spool){.lanes = g_new(Lane, lanes),
                     .lane_count = lanes,
                     .block_bytes = block_bytes,
                     .zstd = compressed ? ZSTD_createCCtx() : NULL,
                     .packed = g_string_new(NULL)};
    for (size_t i = 0; i < lanes; i++)
        spool->lanes[i] = (Lane){g_string_new(NULL), g_array_new(false, false, sizeof(Block))};
    return spool;
}

void spool_free(Spool *spool)
{
    if (spool == NULL)
        return;
    for (size_t i = 0; i < spool->lane_count; i++) {
        g_string_free(spool->lanes[i].open, true);
        g_array_unref(spool->lanes[i].blocks);
    }
    if (spool->file != NULL)
        fclose(spool->file);
    ZSTD_freeCCtx(spool->zstd);
    g_string_free(spool->packed, true);
    g_free(spool->lanes);
    g_free(spool);
}

static bool file_failed(Error *err)
{
    error_set(err, ERROR_FAILED, "cannot use a temporary file in %s: %s", g_get_tmp_dir(),
              g_strerror(errno));
    return error_hint(err, "Point TMPDIR at a folder with room for the table, compressed.");
}

static bool open_file(Spool *spool, Error *err)
{
    g_autofree char *path = g_build_filename(g_get_tmp_dir(), "redferry-XXXXXX", NULL);
    int descriptor = g_mkstemp(path);
    if (descriptor < 0)
        return file_failed(err);
    unlink(path);
    spool->file = fdopen(descriptor, "w+");
    return true;
}

static bool store_block(Spool *spool, Lane *lane, Error *err)
{
    const GString *stored = lane->open;
    if (spool->zstd != NULL) {
        g_string_set_size(spool->packed, ZSTD_compressBound(stored->len));
        size_t size = ZSTD_compressCCtx(spool->zstd, spool->packed->str, spool->packed->len,
                                        stored->str, stored->len, COMPRESSION_LEVEL);
        stored = g_string_truncate(spool->packed, size);
    }
    if (spool->file == NULL && !open_file(spool, err))
        return false;
    if (fseeko(spool->file, spool->end, SEEK_SET) != 0 ||
        fwrite(stored->str, stored->len, 1, spool->file) != 1)
        return file_failed(err);
    Block block = {spool->end, (uint32_t)stored->len, (uint32_t)lane->open->len};
    g_array_append_val(lane->blocks, block);
    spool->end += block.stored_size;
    g_string_truncate(lane->open, 0);
    return true;
}

bool spool_write(Spool *spool, size_t lane, const void *data, size_t size, Error *err)
{
    GString *open = spool->lanes[lane].open;
    if (open->len > 0 && open->len + size >= spool->block_bytes &&
        !store_block(spool, &spool->lanes[lane], err))
        return false;
    g_string_append_len(open, data, (gssize)size);
    return true;
}

static bool load_block(Spool *spool, const Block *block, GString *text, Error *err)
{
    GString *stored = spool->zstd != NULL ? spool->packed : text;
    g_string_set_size(stored, block->stored_size);
    if (fseeko(spool->file, block->offset, SEEK_SET) != 0 ||
        fread(stored->str, stored->len, 1, spool->file) != 1)
        return file_failed(err);
    g_string_set_size(text, block->size);
    return stored == text ||
           ZSTD_decompress(text->str, text->len, stored->str, stored->len) == text->len ||
           error_set(err, ERROR_FAILED, "a temporary file in %s is damaged", g_get_tmp_dir());
}

bool spool_read(Spool *spool, size_t lane, StoreConsumer *consume, void *context, Error *err)
{
    const Lane *own = &spool->lanes[lane];
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < own->blocks->len; i++) {
        if (stop_requested())
            return error_stopped(err);
        if (!load_block(spool, &g_array_index(own->blocks, Block, i), text, err) ||
            !consume(context, text->str, text->len, err))
            return false;
    }
    return consume(context, own->open->str, own->open->len, err);
}

bool spool_check(Error *err)
{
    g_autoptr(Spool) spool = spool_new(0, 0, false);
    return open_file(spool, err);
}
