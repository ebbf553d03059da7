#include "common/store/store.h"

#include "common/base/log.h"
#include "common/store/driver.h"

#include <string.h>

#define MOST_LOOKS 5

#define LONGEST_KEY 1024

static Store *open_folder(const char *url, const char *folder, const StoreConfig *config,
                          Error *err)
{
    if (g_ascii_strncasecmp(url, "s3://", strlen("s3://")) == 0)
        return s3_store_open(url, folder, config, err);
    g_autofree char *path = NULL;
    if (g_str_has_prefix(url, "file:"))
        path = g_filename_from_uri(url, NULL, NULL);
    else if (g_str_has_prefix(url, "~/"))
        path = g_build_filename(g_get_home_dir(), url + 2, NULL);
    else if (*url != '\0' && g_uri_peek_scheme(url) == NULL)
        path = g_strdup(url);
    if (path != NULL)
        return directory_store_open(path, folder);
    error_set(err, ERROR_USAGE, "cannot use \"%s\" as a store", url);
    error_hint(err, "Give s3://bucket/folder, a directory's path or file:///path. The address of "
                    "an S3-compatible server goes in store.endpoint.");
    return NULL;
}

Store *store_open(const Config *config, Error *err)
{
    if (!store_key_is_safe(config->pipeline)) {
        error_set(err, ERROR_USAGE, "cannot name a folder \"%s\"", config->pipeline);
        return NULL;
    }
    return open_folder(config->store.url, config->pipeline, &config->store, err);
}

Store *store_open_url(const char *url, const StoreConfig *like, Error *err)
{
    return open_folder(url, NULL, like != NULL ? like : &(StoreConfig){0}, err);
}

void store_free(Store *store)
{
    if (store == NULL)
        return;
    g_free(store->root);
    store->ops->free(store);
}

bool store_key_is_safe(const char *key)
{
    if (key == NULL || strlen(key) > LONGEST_KEY || !g_utf8_validate(key, -1, NULL))
        return false;
    for (const char *c = key; *c != '\0'; c++) {
        if (g_ascii_iscntrl(*c))
            return false;
    }
    for (const char *part = key;; part++) {
        size_t size = strcspn(part, "/");
        if (size <= 2 && strspn(part, ".") == size)
            return false;
        part += size;
        if (*part == '\0')
            return true;
    }
}

static bool check_key(const Store *store, const char *key, Error *err)
{
    return store_key_is_safe(key) ||
           error_set(err, ERROR_DECISION, "cannot use \"%.200s\": it is no name inside %s",
                     key != NULL ? key : "", store->root);
}

char *store_url(const Store *store, const char *key)
{
    return g_strconcat(store->root, key, NULL);
}

const char *store_region(Store *store)
{
    return store->ops->region == NULL ? NULL : store->ops->region(store);
}

AwsIdentity *store_identity(Store *store)
{
    return store->ops->identity == NULL ? NULL : store->ops->identity(store);
}

bool store_put(Store *store, const char *key, const void *data, size_t size, const char *sha256,
               Error *err)
{
    StoreWrite write = {.key = key, .data = size > 0 ? data : "", .size = size, .sha256 = sha256};
    bool written = false;
    return check_key(store, key, err) && store->ops->write(store, &write, &written, err);
}

bool store_put_if(Store *store, const char *key, const void *data, size_t size, const char *version,
                  bool *written, Error *err)
{
    StoreWrite write = {key, size > 0 ? data : "", size, NULL, true, version};
    *written = false;
    return check_key(store, key, err) &&
           (store->ops->trust == NULL || store->ops->trust(store, err)) &&
           store->ops->write(store, &write, written, err);
}

void store_object_clear(StoreObject *object)
{
    if (object->body != NULL)
        g_string_free(object->body, true);
    g_free(object->version);
    *object = (StoreObject){0};
}

bool store_read_admits(const Store *store, const StoreRead *read, uint64_t size, Error *err)
{
    return size <= read->limit ||
           error_set(err, ERROR_DECISION, "%s%s is larger than the limit of %zu bytes", store->root,
                     read->key, read->limit);
}

static bool append(void *body, const char *data, size_t size, G_GNUC_UNUSED Error *err)
{
    g_string_append_len(body, data, (gssize)size);
    return true;
}

static bool is_as_written(const StoreRead *read, const GString *body)
{
    if (*read->sha256 == '\0')
        return true;
    char found[SHA256_HEX_SIZE];
    sha256_hex(body->str, body->len, found);
    return strcmp(found, read->sha256) == 0;
}

/* An object that differs at every look is damaged in the store, which is for its reader to judge.
 */
bool store_get(Store *store, const char *key, size_t limit, StoreObject *object, Error *err)
{
    *object = (StoreObject){0};
    if (!check_key(store, key, err))
        return false;
    for (int looks = 1;; looks++) {
        GString *body = g_string_new(NULL);
        StoreRead read = {.key = key, .limit = limit, .consume = append, .context = body};
        bool done = store->ops->read(store, &read, err);
        *object = (StoreObject){body, read.version};
        bool garbled = done && read.found && looks < MOST_LOOKS && !is_as_written(&read, body);
        if (!done || !read.found || garbled)
            store_object_clear(object);
        if (garbled)
            log_warning("%s%s arrived damaged; reading it again", store->root, key);
        else if (done || !error_has_code(err, STORE_OBJECT_CHANGED))
            return done;
    }
}

bool store_read(Store *store, const char *key, StoreConsumer *consume, void *context, bool *found,
                Error *err)
{
    StoreRead read = {.key = key, .limit = SIZE_MAX, .consume = consume, .context = context};
    bool done = check_key(store, key, err) && store->ops->read(store, &read, err);
    g_free(read.version);
    *found = read.found;
    return done;
}

static void entry_free(void *item)
{
    StoreEntry *entry = item;
    g_free(entry->key);
    g_free(entry->version);
    g_free(entry);
}

void store_listing_add(StoreListing *listing, const char *key, int64_t size, int64_t modified,
                       char *version)
{
    /* What no call would accept, such as the console's folder markers, is not ours. */
    if (!store_key_is_safe(key) || store_listing_is_full(listing)) {
        g_free(version);
        return;
    }
    StoreEntry *entry = g_new(StoreEntry, 1);
    *entry = (StoreEntry){g_strdup(key), size, modified, version};
    g_ptr_array_add(listing->entries, entry);
}

bool store_listing_is_full(const StoreListing *listing)
{
    return listing->entries->len >= listing->limit;
}

GPtrArray *store_list(Store *store, const char *prefix, const char *after, size_t limit, Error *err)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(entry_free);
    StoreListing listing = {prefix != NULL ? prefix : "", after, limit > 0 ? limit : SIZE_MAX,
                            entries};
    g_autofree char *example = g_strconcat(listing.prefix, "x", NULL);
    if (!check_key(store, example, err) || !store->ops->list(store, &listing, err))
        return NULL;
    return g_steal_pointer(&entries);
}

bool store_remove(Store *store, const char *const *keys, size_t count, Error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (!check_key(store, keys[i], err))
            return false;
    }
    return count == 0 || store->ops->remove(store, keys, count, err);
}
