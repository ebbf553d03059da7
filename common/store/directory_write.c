/*
 * The directory driver: changes.
 *
 * A file is written and synced under a temporary name, then renamed. Whoever replaces or removes
 * an object first locks that file, which makes If-Match hold between processes, while a writer
 * that is paused can hold up no other key.
 */
#include "common/store/directory.h"

#include "common/base/clock.h"
#include "common/base/digest.h"
#include "common/base/retry.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define MOST_RACES 1000
#define LOCK_TRIES 2000
#define LOCK_PAUSE MILLISECONDS
#define STALE_SECONDS 3600

typedef struct {
    Descriptor root;
    Descriptor file; /* locked for as long as its writer lives */
    char *name;
} Draft;

static void draft_clear(Draft *draft)
{
    if (draft->name != NULL)
        unlinkat(draft->root, draft->name, 0);
    g_free(draft->name);
    descriptor_close(&draft->file);
    descriptor_close(&draft->root);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)

/* NFS locks only what is open for writing, while another user's file may only be readable. */
static int open_to_lock(int folder, const char *name, struct stat *status)
{
    int file = folder_open_file(folder, name, O_RDWR, status);
    return file < 0 && errno == EACCES ? folder_open_file(folder, name, O_RDONLY, status) : file;
}

static void sweep_drafts(int root)
{
    g_autoptr(GPtrArray) names = folder_names(root);
    for (guint i = 0; names != NULL && i < names->len; i++) {
        const char *name = names->pdata[i];
        struct stat status;
        g_auto(Descriptor) file =
            g_str_has_prefix(name, TEMPORARY_PREFIX) ? open_to_lock(root, name, &status) : -1;
        /* An empty draft may be so new that its writer has yet to lock it. */
        if (file >= 0 && (status.st_size > 0 || time(NULL) - status.st_mtime > STALE_SECONDS) &&
            flock(file, LOCK_EX | LOCK_NB) == 0)
            unlinkat(root, name, 0);
    }
}

static bool write_all(int file, const char *data, size_t size)
{
    for (ssize_t count = 0; size > 0; data += count, size -= (size_t)count) {
        count = write(file, data, size);
        if (count < 0)
            return false;
    }
    return true;
}

static bool draft_write(Draft *draft, DirectoryStore *directory, const StoreWrite *write)
{
    draft->root = folder_open_root(directory->store.root, true);
    if (draft->root < 0)
        return false;
    if (!atomic_exchange(&directory->swept, true))
        sweep_drafts(draft->root);
    g_autofree char *unique = random_hex(8);
    draft->name = g_strconcat(TEMPORARY_PREFIX, unique, NULL);
    draft->file =
        openat(draft->root, draft->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, FILE_MODE);
    if (draft->file < 0)
        return false;
    file_give_to_owner(draft->file, draft->root);
    /* The kernel's own stamp is too coarse to tell two versions in a reused inode apart. */
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}};
    clock_gettime(CLOCK_REALTIME, &times[1]);
    return flock(draft->file, LOCK_EX) == 0 && write_all(draft->file, write->data, write->size) &&
           futimens(draft->file, times) == 0 && fsync(draft->file) == 0;
}

/* Locks the file that the name stands for now. Fails with ENOENT if there is none. */
static int lock_object(const Trail *trail, struct stat *status)
{
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        Descriptor file = open_to_lock(trail->parent, trail->name, status);
        if (file < 0)
            return -1;
        struct stat named;
        bool locked = flock(file, LOCK_EX | LOCK_NB) == 0;
        if (locked && fstatat(trail->parent, trail->name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
            named.st_ino == status->st_ino)
            return file;
        descriptor_close(&file);
        if (!locked && errno != EWOULDBLOCK)
            return -1;
        g_usleep(LOCK_PAUSE);
    }
    errno = EWOULDBLOCK;
    return -1;
}

static bool create_object(const Draft *draft, const Trail *trail)
{
    if (renameat2(draft->root, draft->name, trail->parent, trail->name, RENAME_NOREPLACE) == 0)
        return true;
    /* NFS has no such rename. */
    return errno == EINVAL && linkat(draft->root, draft->name, trail->parent, trail->name, 0) == 0;
}

static bool place(const Draft *draft, const Trail *trail, const StoreWrite *write, bool *written)
{
    if (write->version == NULL) {
        *written = create_object(draft, trail);
        if (*written || errno != EEXIST || write->conditional)
            return *written || errno == EEXIST;
    }
    struct stat status;
    g_auto(Descriptor) old = lock_object(trail, &status);
    if (old < 0)
        return errno == ENOENT && write->conditional;
    g_autofree char *version = file_version(&status);
    if (write->conditional && strcmp(version, write->version) != 0)
        return true;
    *written = renameat(draft->root, draft->name, trail->parent, trail->name) == 0;
    return *written;
}

static bool write_once(Store *store, const StoreWrite *write, bool *written, Error *err)
{
    g_auto(Draft) draft = {.root = -1, .file = -1};
    if (!draft_write(&draft, (DirectoryStore *)store, write))
        return file_error(store, "write", write->key, err);
    for (int races = 0; races < MOST_RACES; races++) {
        g_auto(Trail) trail = {0};
        if (trail_walk(&trail, store->root, write->key, true) &&
            place(&draft, &trail, write, written)) {
            descriptor_close(&draft.file);
            if (!*written)
                trail_tidy(&trail);
            return !*written || trail_sync(&trail) || file_error(store, "sync", write->key, err);
        }
        if (errno != ENOENT)
            break;
    }
    return file_error(store, "write", write->key, err);
}

bool directory_write(Store *store, const StoreWrite *write, bool *written, Error *err)
{
    Retry retry = {0};
    *written = false;
    while (!write_once(store, write, written, err)) {
        /* An object that is in place but not synced would fail its own condition next time. */
        if (*written || !retry_wait(&retry, err))
            return false;
    }
    return true;
}

static bool remove_object(Store *store, const char *key, Error *err)
{
    g_auto(Trail) trail = {0};
    struct stat status;
    g_auto(Descriptor) file =
        trail_walk(&trail, store->root, key, false) ? lock_object(&trail, &status) : -1;
    if ((file < 0 || unlinkat(trail.parent, trail.name, 0) != 0) && errno != ENOENT)
        return file_error(store, "delete", key, err);
    descriptor_close(&file);
    trail_tidy(&trail);
    return true;
}

bool directory_remove(Store *store, const char *const *keys, size_t count, Error *err)
{
    Retry retry = {0};
    for (size_t done = 0; done < count;) {
        if (remove_object(store, keys[done], err))
            done++;
        else if (!retry_wait(&retry, err))
            return false;
    }
    return true;
}
