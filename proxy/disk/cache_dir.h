/* The folder of the disk cache: who owns it, what its files are called, and how much it holds.
 * Every function blocks, unless it is told not to.
 *
 * There is no index, so that neither the start nor the memory depends on the number of files. They
 * are spread over subfolders at random, and so the oldest of a few subfolders are about the oldest
 * of all. A file's modification time says when it was last used. */
#pragma once

#include <stdatomic.h>
#include <sys/stat.h>

#include "proxy/disk/format.h"

enum { SUBFOLDERS = 256 };

struct cache_dir {
    int fd; /* Locked. */
    uint64_t limit;
    struct disk_id salt;
    bool is_local; /* Its file system opens a cached file without asking a server. */
    /* Confirmations before this, in nanoseconds since 1970, count for nothing: a process ended
     * abruptly, perhaps before it had removed an object that was written through it. */
    uint64_t trusted_since;

    /* Any thread may read these. */
    _Atomic uint64_t used, evictions;

    /* The one thread that writes. */
    uint64_t used_in[SUBFOLDERS];
    unsigned next_to_sample;
};

/* Makes the folder if need be. Call cache_dir_close() even after a failure. */
bool cache_dir_open(struct cache_dir *dir, const char *path, uint64_t limit, struct err *err);

/* `is_consistent` says that every object that was to be removed has been. */
void cache_dir_close(struct cache_dir *dir, bool is_consistent);

struct cache_path {
    unsigned subfolder;
    char text[64]; /* Relative to the folder. */
};

struct cache_path description_path(struct disk_id name);
struct cache_path chunk_path(struct disk_id id, uint64_t number);

/* WITHOUT_WAITING is fit for an event loop: whatever the kernel does not have in memory then seems
 * to be missing. */
enum disk_patience { MAY_WAIT, WITHOUT_WAITING };

/* Any thread. Opens a file for reading and marks it as used. -1 if it is not there. */
int cache_dir_use(const struct cache_dir *dir, const struct cache_path *path, struct stat *status,
                  enum disk_patience patience);

bool read_all_at(int fd, void *out, size_t size, uint64_t offset, enum disk_patience patience);

/* The rest is for the one thread that writes. They set errno when they fail. */

/* Opens a file to read and write, making it if need be. -1 on failure. */
int cache_dir_create(struct cache_dir *dir, const struct cache_path *path, struct stat *status);

/* Closes such a file, and counts what it has grown by since `before`. */
void cache_dir_finish(struct cache_dir *dir, const struct cache_path *path, int fd,
                      const struct stat *before);

/* Readers see the old content or the new. */
bool cache_dir_replace(struct cache_dir *dir, const struct cache_path *path, struct bytes content);

/* True if it is gone, or was never there. */
bool cache_dir_remove(struct cache_dir *dir, const struct cache_path *path);

/* Finds out how much one subfolder holds. Until then it counts as empty. */
void cache_dir_count(struct cache_dir *dir, unsigned subfolder);

/* Removes the files that were used longest ago, until it holds at most `most`. */
void cache_dir_shrink(struct cache_dir *dir, uint64_t most);

bool write_all_at(int fd, struct bytes content, uint64_t offset);
