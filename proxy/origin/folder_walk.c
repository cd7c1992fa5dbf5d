#include "proxy/origin/folder_walk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/text.h"

struct walk {
    const struct folder_root *root;
    const char *bucket;
    struct folder_walker *walker;
    struct text key; /* Of the entry at hand. */
};

/* The folders that the walk is inside, to notice links that lead in a circle. */
struct ancestor {
    const struct ancestor *parent;
    struct stat status;
};

struct entry {
    struct bytes name; /* A folder's ends with a slash, so that it sorts as its keys do. */
    bool is_link;
};

struct entries {
    ARRAY_OF(struct entry);
    struct arena arena;
};

static int by_name(const void *a, const void *b) {
    return bytes_compare(((const struct entry *)a)->name, ((const struct entry *)b)->name);
}

static void set_key(struct walk *walk, size_t folder_len, struct bytes name) {
    walk->key.len = folder_len;
    text_put(&walk->key, name);
}

static bool stat_link(struct walk *walk, struct stat *status) {
    int fd = folder_root_open_path(walk->root, walk->bucket, text_str(&walk->key), status);
    return fd >= 0 && close(fd) == 0;
}

static bool read_entries(struct walk *walk, DIR *folder, struct entries *entries, struct err *err) {
    size_t folder_len = walk->key.len;
    for (const struct dirent *found; (found = readdir(folder));) {
        struct bytes name = bytes_str(found->d_name);
        if (bytes_is(name, ".") || bytes_is(name, ".."))
            continue;
        struct entry entry = {.is_link = found->d_type == DT_LNK || found->d_type == DT_UNKNOWN};
        struct stat status;
        set_key(walk, folder_len, name);
        if (entry.is_link && !stat_link(walk, &status))
            continue;
        if (entry.is_link ? S_ISDIR(status.st_mode) : found->d_type == DT_DIR)
            text_putc(&walk->key, '/');
        entry.name = arena_bytes(&entries->arena, bytes_skip(text_bytes(&walk->key), folder_len));
        if (!entry.name.ptr || walk->key.failed || !array_push(entries, entry))
            return err_no_memory(err);
    }
    array_sort(entries, by_name);
    return true;
}

static void visit_file(struct walk *walk, DIR *folder, const struct entry *entry) {
    struct stat status;
    bool exists = entry->is_link ? stat_link(walk, &status)
                                 : fstatat(dirfd(folder), (const char *)entry->name.ptr, &status,
                                           AT_SYMLINK_NOFOLLOW) == 0;
    if (exists && S_ISREG(status.st_mode))
        walk->walker->visit(walk->walker, text_bytes(&walk->key), &status);
}

static bool is_circular(const struct ancestor *folder) {
    for (const struct ancestor *above = folder->parent; above; above = above->parent)
        if (above->status.st_ino == folder->status.st_ino &&
            above->status.st_dev == folder->status.st_dev)
            return true;
    return false;
}

/* Opens the folder that the key at hand names. Leaves `*folder` NULL if there is none to walk. */
static bool open_folder(struct walk *walk, struct ancestor *self, DIR **folder, struct err *err) {
    size_t len = walk->key.len;
    if (len == 1)
        return true; /* No key starts with a slash. */
    walk->key.len -= len > 0;
    int fd = folder_root_open_path(walk->root, walk->bucket, text_str(&walk->key), &self->status);
    text_puts(&walk->key, len > 0 ? "/" : "");
    if (fd < 0)
        return errno == ENOENT || err_set(err, ERR_ORIGIN, "cannot list the folder %s/%s: %m",
                                          walk->bucket, text_str(&walk->key));
    bool is_walkable = S_ISDIR(self->status.st_mode) && !is_circular(self);
    *folder = is_walkable ? fdopendir(fd) : NULL;
    if (!*folder)
        close(fd);
    return *folder || !is_walkable || err_no_memory(err);
}

static bool walk_folder(struct walk *walk, const struct ancestor *parent, struct err *err) {
    struct ancestor self = {.parent = parent};
    DIR *folder = NULL;
    if (!text_ok(&walk->key, err) || !open_folder(walk, &self, &folder, err))
        return false;
    if (!folder)
        return true;

    struct folder_walker *walker = walk->walker;
    size_t folder_len = walk->key.len;
    struct entries entries = {0};
    bool ok = read_entries(walk, folder, &entries, err);
    for (size_t i = 0; ok && !walker->is_done && i < entries.count; i++) {
        const struct entry *entry = &entries.items[i];
        set_key(walk, folder_len, entry->name);
        if (bytes_ends_with(entry->name, BYTES("/")))
            ok = !walker->enters(walker, text_bytes(&walk->key)) || walk_folder(walk, &self, err);
        else if (walker->wants(walker, text_bytes(&walk->key)))
            visit_file(walk, folder, entry);
    }
    array_free(&entries);
    arena_free(&entries.arena);
    closedir(folder);
    return ok;
}

bool folder_walk(const struct folder_root *root, const char *bucket, struct bytes prefix,
                 struct folder_walker *walker, struct err *err) {
    struct walk walk = {.root = root, .bucket = bucket, .walker = walker};
    size_t slash = bytes_find_last(prefix, BYTES("/"));
    if (slash != BYTES_NOT_FOUND)
        text_put(&walk.key, bytes_head(prefix, slash + 1));
    bool ok = walk_folder(&walk, NULL, err) && text_ok(&walk.key, err);
    text_free(&walk.key);
    return ok;
}
