/*
 * Walks from a directory store's root to a key, one descriptor at a time, so that no symbolic link
 * below the root is ever followed. A function that fails leaves the reason in errno.
 */
#pragma once

#include "common/store/driver.h"

#include <sys/stat.h>

/* Files being written lie in the root under this name, and are never listed. */
#define TEMPORARY_PREFIX ".writing-"
/* Rows are for the owner and, as far as the umask allows, the group. */
#define FILE_MODE 0660
#define FOLDER_MODE 0770

/* A descriptor that closes with its scope; -1 for none. */
typedef int Descriptor;
void descriptor_close(Descriptor *descriptor);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Descriptor, descriptor_close)

typedef struct {
    char **parts;
    int *folders; /* folders[i] holds parts[i]; folders[0] is the root */
    guint opened;
    int parent;       /* once the walk is whole: the last folder */
    const char *name; /* and the key's last part */
} Trail;

/* The trail must be cleared whether or not the walk succeeds. */
bool trail_walk(Trail *trail, const char *root, const char *key, bool create);
void trail_clear(Trail *trail);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Trail, trail_clear)
/* Syncs every folder, since whoever made one of them may not have synced it yet. */
bool trail_sync(const Trail *trail);
/* Removes the folders that are empty. A writer that loses its folder to this walks again. */
void trail_tidy(const Trail *trail);

int folder_open_root(const char *root, bool create);
int folder_open(int parent, const char *name);
/* Opens a regular file; a link or anything else there fails with ELOOP. */
int folder_open_file(int folder, const char *name, int mode, struct stat *status);
/* The names in a folder, where those of folders end in a slash. */
GPtrArray *folder_names(int folder);

/* Lets the folder's owner use what root made in it, as after `sudo redferry-export resync`. */
void file_give_to_owner(int file, int folder);
char *file_version(const struct stat *status);
/* Makes an Error of errno. Returns false. */
bool file_error(const Store *store, const char *verb, const char *key, Error *err);
