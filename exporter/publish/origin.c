#include "exporter/publish/origin.h"

#include "common/base/log.h"
#include "common/batch/request.h"
#include "common/batch/words.h"

#include <inttypes.h>

#define CHECKPOINT_FORMAT 1
#define RECOVER_HINT "To copy every table again, run: redferry-import recover --yes"

void origin_free(Origin *origin)
{
    if (origin == NULL)
        return;
    g_free(origin->stream);
    cJSON_Delete(origin->state);
    g_free(origin->position);
    g_free(origin->checkpoint_version);
    g_strfreev(origin->recovers);
    g_free(origin);
}

/* One altered digit in the position would skip changes. */
static void checksum(const cJSON *checkpoint, char hex[SHA256_HEX_SIZE])
{
    const char *position = json_string(checkpoint, "position");
    g_autofree char *text =
        g_strdup_printf("%s %" PRId64 " %s", json_string(checkpoint, "stream"),
                        json_int(checkpoint, "batch", 0), position != NULL ? position : "");
    sha256_hex(text, strlen(text), hex);
}

static bool is_intact(const cJSON *checkpoint)
{
    if (!is_plain_word(json_string(checkpoint, "stream")))
        return false;
    char expected[SHA256_HEX_SIZE];
    checksum(checkpoint, expected);
    const char *stated = json_string(checkpoint, "sha256");
    return stated == NULL || strcmp(stated, expected) == 0;
}

bool checkpoint_write(Store *store, const char *stream, int64_t batch, const char *position,
                      char **version, Error *err)
{
    g_autoptr(cJSON) json = cJSON_CreateObject();
    json_add_int(json, "format", CHECKPOINT_FORMAT);
    json_add_string(json, "stream", stream);
    json_add_int(json, "batch", batch);
    json_add_string(json, "position", position);
    char hex[SHA256_HEX_SIZE];
    checksum(json, hex);
    json_add_string(json, "sha256", hex);
    g_autofree char *text = json_print(json);
    bool written = false;
    g_auto(StoreObject) object = {0};
    if (!store_put_if(store, CHECKPOINT_KEY, text, strlen(text), *version, &written, err) ||
        !store_get(store, CHECKPOINT_KEY, CHECKPOINT_MAX_BYTES, &object, err))
        return false;
    if (!written || object.body == NULL || strcmp(object.body->str, text) != 0)
        return error_set(err, ERROR_TRANSIENT,
                         "could not write " CHECKPOINT_KEY ", because someone else has changed it");
    g_free(*version);
    *version = g_steal_pointer(&object.version);
    return true;
}

static bool read_checkpoint(Store *store, Origin *origin, Error *err)
{
    g_auto(StoreObject) object = {0};
    if (!store_get(store, CHECKPOINT_KEY, CHECKPOINT_MAX_BYTES, &object, err))
        return err->kind == ERROR_DECISION && error_hint(err, "Delete it, and run again.");
    if (object.body == NULL)
        return true;
    origin->checkpoint_version = g_steal_pointer(&object.version);
    g_autoptr(cJSON) json = json_parse(object.body->str, object.body->len, err);
    if (json != NULL && json_int(json, "format", 0) > CHECKPOINT_FORMAT)
        return format_is_known(json, CHECKPOINT_FORMAT, err) ||
               error_context(err, "cannot read " CHECKPOINT_KEY);
    /* Without it the newest batch decides, and a slot that is ahead of that is noticed as a gap. */
    if (!is_intact(json)) {
        log_warning("passing over " CHECKPOINT_KEY ", which is damaged");
        return true;
    }
    origin->stream = g_strdup(json_string(json, "stream"));
    origin->position = g_strdup(json_string(json, "position"));
    origin->checkpoint_batch = json_int(json, "batch", 0);
    return true;
}

static void start_from(Origin *origin, Batch *batch)
{
    bool same_stream = g_strcmp0(origin->stream, batch->stream) == 0;
    if (!same_stream)
        origin->checkpoint_batch = 0;
    if (origin->checkpoint_batch != batch->number || origin->position == NULL) {
        g_free(origin->position);
        origin->position = g_steal_pointer(&batch->position);
    }
    g_free(origin->stream);
    origin->stream = g_steal_pointer(&batch->stream);
    origin->state = g_steal_pointer(&batch->state);
    g_strlcpy(origin->hash, batch->hash, sizeof origin->hash);
}

static bool read_newest_batch(const Config *config, Store *store, Origin *origin, Error *err)
{
    g_autoptr(GArray) numbers = batch_list(store, 0, 0, err);
    if (numbers == NULL)
        return false;
    if (numbers->len > 0) {
        origin->number = g_array_index(numbers, int64_t, numbers->len - 1);
        g_autoptr(Batch) batch = NULL;
        if (!batch_fetch(store, config->pipeline, origin->number, &batch, err))
            return err->kind == ERROR_DECISION && *err->hint == '\0' ? error_hint(err, RECOVER_HINT)
                                                                     : false;
        if (batch == NULL)
            return error_set(err, ERROR_TRANSIENT, "the newest batch went while it was being read");
        start_from(origin, batch);
    }
    if (origin->checkpoint_batch <= origin->number)
        return true;
    error_set(err, ERROR_DECISION,
              "cannot go on: batch %" PRId64 " was published, but the store holds neither it nor a "
              "later one",
              origin->checkpoint_batch);
    error_detail(err, "Someone has deleted it, or a lifecycle rule has expired it.");
    return error_hint(err, RECOVER_HINT);
}

/* `*after` gets the highest batch that any of their ledgers holds. */
static bool read_recover_requests(Store *store, Origin *origin, int64_t *after, Error *err)
{
    g_autoptr(GPtrArray) requests = request_list(store, err);
    if (requests == NULL)
        return false;
    g_autoptr(GStrvBuilder) ids = g_strv_builder_new();
    bool any = false;
    for (guint i = 0; i < requests->len; i++) {
        const Request *request = requests->pdata[i];
        if (request->kind != REQUEST_RECOVER)
            continue;
        any = true;
        g_strv_builder_add(ids, request->id);
        *after = MAX(*after, request->after);
    }
    origin->recovers = any ? g_strv_builder_end(ids) : NULL;
    return true;
}

Origin *origin_read(const Config *config, Store *store, Error *err)
{
    g_autoptr(Origin) origin = g_new0(Origin, 1);
    int64_t after = 0;
    if (!read_recover_requests(store, origin, &after, err) || !read_checkpoint(store, origin, err))
        return NULL;
    if (!read_newest_batch(config, store, origin, err)) {
        if (err->kind != ERROR_DECISION || origin->recovers == NULL)
            return NULL;
        g_clear_pointer(&origin->state, cJSON_Delete);
        g_clear_pointer(&origin->position, g_free);
    }
    after = MAX(after, origin->checkpoint_batch);
    if (after > origin->number) {
        origin->number = after;
        *origin->hash = '\0';
    }
    if (origin->stream == NULL)
        origin->stream = random_hex(16);
    if (origin->state == NULL)
        origin->state = cJSON_CreateObject();
    return g_steal_pointer(&origin);
}
