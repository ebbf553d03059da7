/* The directory driver: opening, reading and listing. */
#include "common/store/directory.h"

#include "common/base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define CHUNK_SIZE (256 << 10)

static bool directory_read(Store *store, StoreRead *request, Error *err)
{
    g_auto(Trail) trail = {0};
    struct stat status;
    g_auto(Descriptor) file = trail_walk(&trail, store->root, request->key, false)
                                  ? folder_open_file(trail.parent, trail.name, O_RDONLY, &status)
                                  : -1;
    if (file < 0)
        return errno == ENOENT || file_error(store, "read", request->key, err);
    request->found = true;
    request->version = file_version(&status);
    if (!store_read_admits(store, request, (uint64_t)status.st_size, err))
        return false;

    size_t capacity = MIN((size_t)status.st_size + 1, CHUNK_SIZE);
    g_autofree char *chunk = g_malloc(capacity);
    ssize_t size = 0;
    while ((size = read(file, chunk, capacity)) > 0) {
        if (!request->consume(request->context, chunk, (size_t)size, err))
            return false;
    }
    return size == 0 || file_error(store, "read", request->key, err);
}

/* Whether the listing wants this key or, if it ends in a slash, anything below it. */
static bool is_wanted(const StoreListing *listing, const char *key)
{
    bool folder = g_str_has_suffix(key, "/");
    bool matches = g_str_has_prefix(key, listing->prefix) ||
                   (folder && g_str_has_prefix(listing->prefix, key));
    bool late_enough = listing->after == NULL || strcmp(key, listing->after) > 0 ||
                       (folder && g_str_has_prefix(listing->after, key));
    return matches && late_enough && !g_str_has_prefix(key, TEMPORARY_PREFIX);
}

static int compare_keys(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static bool list_file(int folder, const char *name, const char *key, StoreListing *listing)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT;
    if (S_ISREG(status.st_mode))
        store_listing_add(listing, key, status.st_size,
                          status.st_mtim.tv_sec * SECONDS + status.st_mtim.tv_nsec / 1000,
                          file_version(&status));
    return true;
}

/* `folder` is the result of opening `path`, which another process may just have tidied away. */
static bool list_folder(Store *store, int folder, const char *path, StoreListing *listing,
                        Error *err)
{
    g_autoptr(GPtrArray) names = folder < 0 ? NULL : folder_names(folder);
    if (names == NULL)
        return errno == ENOENT || file_error(store, "list", path, err);
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *key = g_strconcat(path, names->pdata[i], NULL);
        if (is_wanted(listing, key))
            g_ptr_array_add(keys, g_steal_pointer(&key));
    }
    g_ptr_array_sort(keys, compare_keys);

    for (guint i = 0; i < keys->len && !store_listing_is_full(listing); i++) {
        const char *key = keys->pdata[i];
        g_autofree char *name = g_path_get_basename(key);
        if (g_str_has_suffix(key, "/")) {
            g_auto(Descriptor) child = folder_open(folder, name);
            if (!list_folder(store, child, key, listing, err))
                return false;
        } else if (!list_file(folder, name, key, listing)) {
            return file_error(store, "list", key, err);
        }
    }
    return true;
}

static bool directory_list(Store *store, StoreListing *listing, Error *err)
{
    g_auto(Descriptor) root = folder_open_root(store->root, false);
    return list_folder(store, root, "", listing, err);
}

/* A root that is not there yet stays so: it is enough that it could be made. */
static bool directory_inspect(Store *store, StoreReport *report, void *context)
{
    g_autofree char *path = g_strdup(store->root);
    bool exists = true;
    while (access(path, W_OK | X_OK) != 0) {
        if (errno != ENOENT) {
            Error problem;
            file_error(store, "write in", "", &problem);
            report(context, &problem);
            return false;
        }
        g_autofree char *below = path;
        path = g_canonicalize_filename("..", below);
        exists = false;
    }
    return exists;
}

static void directory_free(Store *store)
{
    g_free(store);
}

static const StoreOps directory_ops = {.write = directory_write,
                                       .read = directory_read,
                                       .list = directory_list,
                                       .remove = directory_remove,
                                       .inspect = directory_inspect,
                                       .free = directory_free};

Store *directory_store_open(const char *path, const char *folder)
{
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    DirectoryStore *directory = g_new0(DirectoryStore, 1);
    directory->store = (Store){&directory_ops,
                               g_build_filename(absolute, folder != NULL ? folder : "", "/", NULL)};
    return &directory->store;
}
