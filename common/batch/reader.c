#include "common/batch/reader.h"

#include <openssl/evp.h>
#include <zstd.h>

#define PIECE_BYTES ((size_t)256 << 10)
#define MAX_WINDOW_LOG 25

G_DEFINE_AUTOPTR_CLEANUP_FUNC(EVP_MD_CTX, EVP_MD_CTX_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ZSTD_DCtx, ZSTD_freeDCtx)

bool reader_damage(Error *err, const char *key, const char *what)
{
    error_set(err, ERROR_DECISION, "%s %s", key, what);
    g_strlcpy(err->code, DAMAGE_CODE, sizeof err->code);
    return false;
}

static bool verify_listing(Store *store, const StagedFile *file, Error *err)
{
    g_autoptr(GPtrArray) entries = store_list(store, file->key, NULL, 1, err);
    if (entries == NULL)
        return false;
    const StoreEntry *entry = entries->len > 0 ? entries->pdata[0] : NULL;
    if (entry == NULL || strcmp(entry->key, file->key) != 0)
        return reader_damage(err, file->key, "is missing");
    return (entry->size == file->bytes && g_strcmp0(entry->version, file->etag) == 0) ||
           reader_damage(err, file->key, "has been altered: its size or ETag differs");
}

typedef struct {
    const StagedFile *file;
    EVP_MD_CTX *hash;
    int64_t bytes;
    StoreConsumer *consume; /* may be NULL */
    void *context;
} Download;

static bool take_download(void *context, const char *data, size_t size, Error *err)
{
    Download *download = context;
    download->bytes += (int64_t)size;
    if (download->bytes > download->file->bytes)
        return reader_damage(err, download->file->key, "is longer than its batch says");
    EVP_DigestUpdate(download->hash, data, size);
    return download->consume == NULL || download->consume(download->context, data, size, err);
}

static bool download(Store *store, const StagedFile *file, StoreConsumer *consume, void *context,
                     Error *err)
{
    if (file->etag != NULL && !verify_listing(store, file, err))
        return false;
    g_autoptr(EVP_MD_CTX) hash = EVP_MD_CTX_new();
    EVP_DigestInit_ex(hash, EVP_sha256(), NULL);
    Download state = {.file = file, .hash = hash, .consume = consume, .context = context};
    bool found = false;
    if (!store_read(store, file->key, take_download, &state, &found, err))
        return false;
    if (!found)
        return reader_damage(err, file->key, "is missing");
    if (state.bytes != file->bytes)
        return reader_damage(err, file->key, "is shorter than its batch says");
    uint8_t digest[SHA256_SIZE];
    char hex[SHA256_HEX_SIZE];
    EVP_DigestFinal_ex(hash, digest, NULL);
    hex_encode(digest, sizeof digest, hex);
    return file->etag != NULL || strcmp(hex, file->sha256) == 0 ||
           reader_damage(err, file->key, "has been altered: its SHA-256 differs");
}

static bool append_to(void *body, const char *data, size_t size, Error *err G_GNUC_UNUSED)
{
    g_string_append_len(body, data, (gssize)size);
    return true;
}

static bool download_patiently(Store *store, const StagedFile *file, GString *body, Error *err)
{
    for (int attempt = 1;; attempt++) {
        if (download(store, file, body == NULL ? NULL : append_to, body, err))
            return true;
        if (attempt == READER_ATTEMPTS || !error_has_code(err, DAMAGE_CODE))
            return false;
        if (body != NULL)
            g_string_truncate(body, 0);
    }
}

bool reader_verify(Store *store, const StagedFile *file, Error *err)
{
    return file->etag != NULL ? verify_listing(store, file, err)
                              : download_patiently(store, file, NULL, err);
}

GString *reader_fetch(Store *store, const StagedFile *file, Error *err)
{
    g_autoptr(GString) body = g_string_sized_new((size_t)file->bytes);
    return download_patiently(store, file, body, err) ? g_steal_pointer(&body) : NULL;
}

typedef struct {
    const StagedFile *file;
    ZSTD_DCtx *zstd;
    char *piece;
    int64_t bytes;
    bool in_frame;
    StoreConsumer *consume;
    void *context;
} Expansion;

static bool expand(void *context, const char *data, size_t size, Error *err)
{
    Expansion *state = context;
    ZSTD_inBuffer in = {.src = data, .size = size};
    for (bool full = false; in.pos < in.size || (full && state->in_frame);) {
        ZSTD_outBuffer out = {.dst = state->piece, .size = PIECE_BYTES};
        size_t left = ZSTD_decompressStream(state->zstd, &out, &in);
        if (ZSTD_isError(left))
            return reader_damage(err, state->file->key, "is not valid zstd");
        state->in_frame = left != 0;
        state->bytes += (int64_t)out.pos;
        if (state->file->etag == NULL && state->bytes > state->file->raw_bytes)
            return reader_damage(err, state->file->key, "expands to more than its batch says");
        if (out.pos > 0 && !state->consume(state->context, state->piece, out.pos, err))
            return false;
        full = out.pos == out.size;
    }
    return true;
}

bool reader_text(Store *store, const StagedFile *file, const GString *body, StoreConsumer *consume,
                 void *context, Error *err)
{
    g_autoptr(GString) fetched = NULL;
    if (body == NULL && file->bytes <= READER_MAX_HELD &&
        (body = fetched = reader_fetch(store, file, err)) == NULL)
        return false;
    g_autoptr(ZSTD_DCtx) zstd = ZSTD_createDCtx();
    ZSTD_DCtx_setParameter(zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
    g_autofree char *piece = g_malloc(PIECE_BYTES);
    Expansion state = {
        .file = file, .zstd = zstd, .piece = piece, .consume = consume, .context = context};
    if (body != NULL ? !expand(&state, body->str, body->len, err)
                     : !download(store, file, expand, &state, err))
        return false;
    return (!state.in_frame && (file->etag != NULL || state.bytes == file->raw_bytes)) ||
           reader_damage(err, file->key, "expands to less than its batch says");
}

typedef struct {
    const StagedFile *file;
    Cell marker;
    Cell *cells;
    size_t field_count;
    GString *pending, *scratch;
    size_t enough; /* a long row is looked at again only once it has doubled */
    int64_t rows;
    RowConsumer *consume;
    void *context;
} Splitter;

static bool split_pending(Splitter *state, Error *err)
{
    GString *text = state->pending;
    size_t at = 0;
    for (size_t size; (size = csv_row_length(text->str + at, text->len - at)) > 0; at += size) {
        if (++state->rows > state->file->rows)
            return reader_damage(err, state->file->key, "has more rows than its batch says");
        if (!csv_split(text->str + at, size, state->marker, state->cells, state->field_count,
                       state->scratch))
            return reader_damage(err, state->file->key, "has a malformed row");
        if (!state->consume(state->context, state->cells, err))
            return false;
    }
    g_string_erase(text, 0, (gssize)at);
    state->enough = MIN(2 * text->len, CSV_MAX_ROW);
    return text->len < CSV_MAX_ROW || reader_damage(err, state->file->key, "has a row over 1 GB");
}

static bool split(void *context, const char *data, size_t size, Error *err)
{
    Splitter *state = context;
    g_string_append_len(state->pending, data, (gssize)size);
    return state->pending->len < state->enough || split_pending(state, err);
}

bool reader_rows(Store *store, const StagedFile *file, const GString *body, const char *null_marker,
                 size_t field_count, RowConsumer *consume, void *context, Error *err)
{
    g_autofree Cell *cells = g_new(Cell, field_count);
    g_autoptr(GString) pending = g_string_new(NULL);
    g_autoptr(GString) scratch = g_string_new(NULL);
    Splitter state = {.file = file,
                      .marker = cell_of(null_marker, strlen(null_marker)),
                      .cells = cells,
                      .field_count = field_count,
                      .pending = pending,
                      .scratch = scratch,
                      .consume = consume,
                      .context = context};
    if (!reader_text(store, file, body, split, &state, err) || !split_pending(&state, err))
        return false;
    return (pending->len == 0 && state.rows == file->rows) ||
           reader_damage(err, file->key, "has fewer rows than its batch says");
}
