#include "common/store/folders.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

void descriptor_close(Descriptor *descriptor)
{
    int reason = errno;
    if (*descriptor >= 0)
        close(*descriptor);
    *descriptor = -1;
    errno = reason;
}

void file_give_to_owner(int file, int folder)
{
    struct stat status;
    /* Where the file system has no owners to change, the file stays as it is. */
    if (geteuid() == 0 && fstat(folder, &status) == 0)
        (void)!fchown(file, status.st_uid, status.st_gid);
}

static int enter(int parent, const char *name, bool create)
{
    int folder = folder_open(parent, name);
    if (folder >= 0 || errno != ENOENT || !create)
        return folder;
    if (mkdirat(parent, name, FOLDER_MODE) != 0)
        return errno == EEXIST ? folder_open(parent, name) : -1;
    folder = folder_open(parent, name);
    if (folder >= 0)
        file_give_to_owner(folder, parent);
    return folder;
}

int folder_open_root(const char *root, bool create)
{
    Descriptor folder = open(root, FOLDER_FLAGS);
    if (folder >= 0 || errno != ENOENT || !create)
        return folder;
    g_autofree char *above = g_canonicalize_filename("..", root);
    g_autofree char *name = g_path_get_basename(root);
    g_auto(Descriptor) parent = folder_open_root(above, true);
    folder = parent < 0 ? -1 : enter(parent, name, true);
    if (folder >= 0 && fsync(parent) != 0)
        descriptor_close(&folder);
    return folder;
}

int folder_open(int parent, const char *name)
{
    return openat(parent, name, FOLDER_FLAGS | O_NOFOLLOW);
}

int folder_open_file(int folder, const char *name, int mode, struct stat *status)
{
    /* O_NONBLOCK, or a named pipe would hold the open for ever. */
    Descriptor file = openat(folder, name, mode | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file >= 0 && fstat(file, status) != 0)
        descriptor_close(&file);
    if (file >= 0 && !S_ISREG(status->st_mode)) {
        descriptor_close(&file);
        errno = ELOOP;
    }
    return file;
}

static bool is_folder(int folder, const struct dirent *entry)
{
    struct stat status;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(status.st_mode);
}

GPtrArray *folder_names(int folder)
{
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, NULL, NULL);
    if (count < 0)
        return NULL;
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            g_ptr_array_add(names,
                            g_strconcat(name, is_folder(folder, entries[i]) ? "/" : "", NULL));
        free(entries[i]);
    }
    free(entries);
    return names;
}

bool trail_walk(Trail *trail, const char *root, const char *key, bool create)
{
    char **parts = g_strsplit(key, "/", -1);
    guint count = g_strv_length(parts);
    *trail = (Trail){.parts = parts, .folders = g_new(int, count), .name = parts[count - 1]};
    for (guint i = 0; i < count; i++) {
        trail->parent =
            i == 0 ? folder_open_root(root, create) : enter(trail->parent, parts[i - 1], create);
        if (trail->parent < 0)
            return false;
        trail->folders[trail->opened++] = trail->parent;
    }
    return true;
}

void trail_clear(Trail *trail)
{
    int reason = errno;
    for (guint i = 0; i < trail->opened; i++)
        close(trail->folders[i]);
    g_strfreev(trail->parts);
    g_free(trail->folders);
    *trail = (Trail){0};
    errno = reason;
}

bool trail_sync(const Trail *trail)
{
    for (guint i = trail->opened; i-- > 0;) {
        if (fsync(trail->folders[i]) != 0)
            return false;
    }
    return true;
}

void trail_tidy(const Trail *trail)
{
    for (guint i = trail->opened; i > 1; i--) {
        if (unlinkat(trail->folders[i - 2], trail->parts[i - 2], AT_REMOVEDIR) != 0)
            return;
    }
}

char *file_version(const struct stat *status)
{
    return g_strdup_printf("%jx-%jx.%lx-%jx", (uintmax_t)status->st_ino,
                           (uintmax_t)status->st_mtim.tv_sec, status->st_mtim.tv_nsec,
                           (uintmax_t)status->st_size);
}

bool file_error(const Store *store, const char *verb, const char *key, Error *err)
{
    int reason = errno;
    bool full = reason == ENOSPC || reason == EDQUOT;
    bool passing = full || reason == EMFILE || reason == ENFILE || reason == ENOMEM ||
                   reason == ESTALE || reason == ENOENT || reason == EWOULDBLOCK;
    error_set(err, passing ? ERROR_TRANSIENT : ERROR_FAILED, "%s %s %s%s: %s",
              passing ? "could not" : "cannot", verb, store->root, key,
              reason == EWOULDBLOCK ? "another process has it locked"
              : reason == ELOOP     ? "it is not a regular file"
                                    : g_strerror(reason));
    if (full)
        return error_hint(err, "Free some space, or start the importer if batches are waiting.");
    if (reason == ELOOP || reason == ENOTDIR)
        return error_hint(err, "The store must be a directory of plain files and folders; symbolic "
                               "links inside it are not followed.");
    if (reason == EACCES || reason == EROFS)
        return error_hint(err, "Both programs must be able to read and write the directory.");
    return false;
}
