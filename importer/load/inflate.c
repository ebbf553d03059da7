#include "importer/load/inflate.h"

#define ZLIB_CONST
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#define MAGIC_SIZE 4
#define GZIP_ONLY (16 + MAX_WBITS)

typedef enum { CODEC_UNKNOWN, CODEC_NONE, CODEC_GZIP, CODEC_ZSTD } Codec;

struct Inflater {
    StoreConsumer *consume;
    void *context;
    Codec codec;
    char magic[MAGIC_SIZE];
    size_t magic_size;
    bool midway; /* inside a member or frame */
    z_stream gzip;
    ZSTD_DStream *zstd;
    char out[1 << 16];
};

Inflater *inflater_new(StoreConsumer *consume, void *context)
{
    Inflater *inflater = g_new0(Inflater, 1);
    inflater->consume = consume;
    inflater->context = context;
    return inflater;
}

void inflater_free(Inflater *inflater)
{
    if (inflater->codec == CODEC_GZIP)
        inflateEnd(&inflater->gzip);
    ZSTD_freeDStream(inflater->zstd);
    g_free(inflater);
}

static bool write_gzip(Inflater *inflater, const char *data, size_t size, Error *err)
{
    z_stream *stream = &inflater->gzip;
    stream->next_in = (const Bytef *)data;
    stream->avail_in = (uInt)size;
    while (stream->avail_in > 0 || (inflater->midway && stream->avail_out == 0)) {
        stream->next_out = (Bytef *)inflater->out;
        stream->avail_out = sizeof inflater->out;
        int result = inflate(stream, Z_NO_FLUSH);
        if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
            return error_set(err, ERROR_FAILED, "the gzip data is damaged");
        inflater->midway = result != Z_STREAM_END;
        if (!inflater->consume(inflater->context, inflater->out,
                               sizeof inflater->out - stream->avail_out, err))
            return false;
        if (result == Z_STREAM_END)
            inflateReset(stream);
    }
    return true;
}

static bool write_zstd(Inflater *inflater, const char *data, size_t size, Error *err)
{
    ZSTD_inBuffer in = {data, size, 0};
    ZSTD_outBuffer out = {inflater->out, sizeof inflater->out, 0};
    while (in.pos < in.size || (inflater->midway && out.pos == out.size)) {
        out.pos = 0;
        size_t result = ZSTD_decompressStream(inflater->zstd, &out, &in);
        if (ZSTD_isError(result))
            return error_set(err, ERROR_FAILED, "the zstd data is damaged: %s",
                             ZSTD_getErrorName(result));
        inflater->midway = result != 0;
        if (!inflater->consume(inflater->context, inflater->out, out.pos, err))
            return false;
    }
    return true;
}

static bool write_known(Inflater *inflater, const char *data, size_t size, Error *err)
{
    if (inflater->codec == CODEC_GZIP)
        return write_gzip(inflater, data, size, err);
    if (inflater->codec == CODEC_ZSTD)
        return write_zstd(inflater, data, size, err);
    return inflater->consume(inflater->context, data, size, err);
}

static bool choose_codec(Inflater *inflater, Error *err)
{
    const char *magic = inflater->magic;
    inflater->codec = CODEC_NONE;
    if (memcmp(magic, "\x1f\x8b", 2) == 0) {
        inflater->codec = CODEC_GZIP;
        if (inflateInit2(&inflater->gzip, GZIP_ONLY) != Z_OK)
            abort();
    } else if (memcmp(magic, "\x28\xb5\x2f\xfd", MAGIC_SIZE) == 0 ||
               memcmp(magic, "\x50\x2a\x4d\x18", MAGIC_SIZE) == 0) {
        inflater->codec = CODEC_ZSTD;
        inflater->zstd = ZSTD_createDStream();
    } else if (memcmp(magic, "PK\3\4", MAGIC_SIZE) == 0) {
        error_set(err, ERROR_FAILED, "this is a ZIP archive or a spreadsheet");
        return error_hint(err, "Unpack it, or save it as CSV.");
    }
    return write_known(inflater, magic, inflater->magic_size, err);
}

bool inflater_write(void *context, const char *data, size_t size, Error *err)
{
    Inflater *inflater = context;
    for (; inflater->codec == CODEC_UNKNOWN && size > 0; size--) {
        inflater->magic[inflater->magic_size++] = *data++;
        if (inflater->magic_size == MAGIC_SIZE && !choose_codec(inflater, err))
            return false;
    }
    return size == 0 || write_known(inflater, data, size, err);
}

bool inflater_finish(Inflater *inflater, Error *err)
{
    if (inflater->codec == CODEC_UNKNOWN && !choose_codec(inflater, err))
        return false;
    return !inflater->midway || error_set(err, ERROR_FAILED, "the compressed data is cut short");
}
