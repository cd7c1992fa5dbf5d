#include "proxy/disk/cache_dir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/encode.h"
#include "base/log.h"

#define MARKER_FILE "format"
#define STOPPED_FILE "stopped" /* Holds `trusted_since`, and exists only after an orderly stop. */
#define SCRATCH_FILE "incoming"

/* Neither a link nor a FIFO that someone has put there may lead astray or hold a thread. */
#define SAFELY (O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)

enum {
    ID_DIGITS = 2 * sizeof(struct disk_id),
    SECONDS_BETWEEN_MARKS = 10, /* Marking a file as used is a write, so a busy one is spared. */
    SAMPLE_SIZE = 512,
    SAMPLED_FOR_EACH_EVICTED = 8,
};

static uint64_t space_of(const struct stat *status) {
    return (uint64_t)status->st_blocks * 512;
}

static void set_used(struct cache_dir *dir, unsigned subfolder, uint64_t used) {
    atomic_fetch_add(&dir->used, used - dir->used_in[subfolder]);
    dir->used_in[subfolder] = used;
}

static void note_resize(struct cache_dir *dir, unsigned subfolder, uint64_t from, uint64_t to) {
    set_used(dir, subfolder, max_u64(dir->used_in[subfolder] + to, from) - from);
}

bool read_all_at(int fd, void *out, size_t size, uint64_t offset, enum disk_patience patience) {
    ssize_t n = patience == MAY_WAIT
                    ? pread(fd, out, size, (off_t)offset)
                    : preadv2(fd, &(struct iovec){out, size}, 1, (off_t)offset, RWF_NOWAIT);
    return n == (ssize_t)size;
}

bool write_all_at(int fd, struct bytes content, uint64_t offset) {
    while (content.len) {
        ssize_t n = pwrite(fd, content.ptr, content.len, (off_t)offset);
        if (n <= 0)
            return false;
        content = bytes_skip(content, (size_t)n);
        offset += (uint64_t)n;
    }
    return true;
}

static bool write_scratch(const struct cache_dir *dir, struct bytes content, struct stat *status) {
    int fd = openat(dir->fd, SCRATCH_FILE, O_WRONLY | O_CREAT | O_TRUNC | SAFELY, 0600);
    if (fd < 0)
        return false;
    bool ok = write_all_at(fd, content, 0) && fstat(fd, status) == 0;
    close(fd);
    return ok;
}

static bool write_own_file(const struct cache_dir *dir, const char *name, struct bytes content) {
    struct stat status;
    return write_scratch(dir, content, &status) &&
           renameat(dir->fd, SCRATCH_FILE, dir->fd, name) == 0;
}

/* Nothing, with errno set, if it cannot be read. */
static struct bytes read_own_file(const struct cache_dir *dir, const char *name, char *room,
                                  size_t size) {
    int fd = openat(dir->fd, name, O_RDONLY | SAFELY);
    ssize_t n = fd < 0 ? 0 : read(fd, room, size);
    if (fd >= 0)
        close(fd);
    return bytes_of(room, n > 0 ? (size_t)n : 0);
}

/* With a new salt no old file can be found. Being the oldest, they are the first to go. */
static bool start_afresh(struct cache_dir *dir, const char *path, struct err *err) {
    if (faccessat(dir->fd, MARKER_FILE, F_OK, 0) == 0)
        log_line("%s/" MARKER_FILE " is unreadable, so the disk cache starts afresh", path);
    if (getrandom(&dir->salt, sizeof dir->salt, 0) < 0)
        return err_set(err, ERR_SYSTEM, "no random numbers: %m");
    struct text marker = {0};
    marker_write(&marker, dir->salt);
    bool ok = text_ok(&marker, err);
    /* A disk that is full or failing is no reason not to serve. */
    if (ok && !write_own_file(dir, MARKER_FILE, text_bytes(&marker)))
        log_line("cannot write to %s (%m), so the disk cache will not outlive this process", path);
    text_free(&marker);
    return ok;
}

static bool read_marker(struct cache_dir *dir, const char *path, struct err *err) {
    char room[256];
    switch (marker_read(read_own_file(dir, MARKER_FILE, room, sizeof room), &dir->salt)) {
    case MARKER_CURRENT:
        return true;
    case MARKER_NEWER:
        return err_set(
            err, ERR_INVALID,
            "%s holds the cache of a newer keyhole: upgrade, empty it, or choose another "
            "--cache-dir",
            path);
    default:
        return start_afresh(dir, path, err);
    }
}

static void take_over_trust(struct cache_dir *dir) {
    char room[DECIMAL_SIZE];
    struct bytes digits = read_own_file(dir, STOPPED_FILE, room, sizeof room);
    if (!bytes_to_u64(digits, &dir->trusted_since) || unlinkat(dir->fd, STOPPED_FILE, 0) != 0)
        dir->trusted_since = clock_wall();
    fsync(dir->fd); /* A power cut must not bring the file back. */
}

static bool is_on_local_file_system(int fd) {
    struct statfs system;
    return fstatfs(fd, &system) == 0 &&
           (system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC ||
            system.f_type == BTRFS_SUPER_MAGIC);
}

bool cache_dir_open(struct cache_dir *dir, const char *path, uint64_t limit, struct err *err) {
    *dir = (struct cache_dir){.fd = -1, .limit = limit};
    if ((mkdir(path, 0700) != 0 && errno != EEXIST) ||
        (dir->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        (faccessat(dir->fd, ".", W_OK, AT_EACCESS) != 0 && errno == EACCES))
        return err_set(err, ERR_INVALID, "cannot use the folder %s (%m): check --cache-dir", path);
    if (flock(dir->fd, LOCK_EX | LOCK_NB) != 0)
        return errno == EWOULDBLOCK
                   ? err_set(err, ERR_SYSTEM,
                             "another keyhole uses %s: give each its own --cache-dir", path)
                   : err_set(err, ERR_SYSTEM, "cannot lock %s: %m", path);
    if (!read_marker(dir, path, err))
        return false;
    take_over_trust(dir);
    dir->is_local = is_on_local_file_system(dir->fd);
    return true;
}

void cache_dir_close(struct cache_dir *dir, bool is_consistent) {
    char digits[DECIMAL_SIZE];
    if (dir->trusted_since && is_consistent)
        write_own_file(dir, STOPPED_FILE, bytes_str(format_u64(digits, dir->trusted_since)));
    if (dir->fd >= 0)
        close(dir->fd);
}

static struct cache_path path_in(unsigned subfolder, struct disk_id id) {
    struct cache_path path = {.subfolder = subfolder};
    uint8_t number = (uint8_t)subfolder;
    hex_encode(path.text, bytes_of(&number, 1));
    path.text[2] = '/';
    hex_encode(path.text + 3, bytes_of(id.raw, sizeof id.raw));
    return path;
}

struct cache_path description_path(struct disk_id name) {
    return path_in(name.raw[0], name);
}

struct cache_path chunk_path(struct disk_id id, uint64_t number) {
    struct cache_path path = path_in((id.raw[0] + number) % SUBFOLDERS, id);
    char digits[DECIMAL_SIZE];
    stpcpy(stpcpy(strchr(path.text, '\0'), "."), format_u64(digits, number));
    return path;
}

static int open_file(const struct cache_dir *dir, const struct cache_path *path, int flags,
                     struct stat *status) {
    int fd = openat(dir->fd, path->text, flags | SAFELY, 0600);
    if (fd < 0 || fstat(fd, status) == 0)
        return fd;
    close(fd);
    return -1;
}

static bool needs_marking(const struct stat *status) {
    return time(NULL) - status->st_mtime >= SECONDS_BETWEEN_MARKS;
}

/* It leaves a file that needs marking to a thread that may wait. Before Linux 5.12 it finds none.
 */
static int open_without_waiting(const struct cache_dir *dir, const struct cache_path *path,
                                struct stat *status) {
    struct open_how how = {.flags = O_RDONLY | O_NOATIME | SAFELY, .resolve = RESOLVE_CACHED};
    int fd = dir->is_local ? (int)syscall(SYS_openat2, dir->fd, path->text, &how, sizeof how) : -1;
    if (fd < 0 || (fstat(fd, status) == 0 && !needs_marking(status)))
        return fd;
    close(fd);
    return -1;
}

int cache_dir_use(const struct cache_dir *dir, const struct cache_path *path, struct stat *status,
                  enum disk_patience patience) {
    if (patience == WITHOUT_WAITING)
        return open_without_waiting(dir, path, status);
    int fd = open_file(dir, path, O_RDONLY, status);
    if (fd >= 0 && needs_marking(status))
        futimens(fd, NULL);
    return fd;
}

struct subfolder_name {
    char text[3];
};

static struct subfolder_name name_subfolder(unsigned subfolder) {
    struct subfolder_name name;
    hex_encode(name.text, bytes_of(&(uint8_t){(uint8_t)subfolder}, 1));
    return name;
}

/* For after a failure: true if the lack of the subfolder was the cause, and is mended. */
static bool make_subfolder(struct cache_dir *dir, unsigned subfolder) {
    if (errno != ENOENT || mkdirat(dir->fd, name_subfolder(subfolder).text, 0700) != 0)
        return false;
    cache_dir_count(dir, subfolder);
    return true;
}

int cache_dir_create(struct cache_dir *dir, const struct cache_path *path, struct stat *status) {
    int fd = open_file(dir, path, O_RDWR | O_CREAT, status);
    return fd < 0 && make_subfolder(dir, path->subfolder)
               ? open_file(dir, path, O_RDWR | O_CREAT, status)
               : fd;
}

void cache_dir_finish(struct cache_dir *dir, const struct cache_path *path, int fd,
                      const struct stat *before) {
    int error = errno;
    struct stat after;
    if (fstat(fd, &after) == 0)
        note_resize(dir, path->subfolder, space_of(before), space_of(&after));
    close(fd);
    errno = error;
}

static uint64_t space_at(const struct cache_dir *dir, const struct cache_path *path) {
    struct stat status;
    return fstatat(dir->fd, path->text, &status, AT_SYMLINK_NOFOLLOW) == 0 ? space_of(&status) : 0;
}

bool cache_dir_replace(struct cache_dir *dir, const struct cache_path *path, struct bytes content) {
    uint64_t before = space_at(dir, path);
    struct stat after;
    if (!write_scratch(dir, content, &after))
        return false;
    if (renameat(dir->fd, SCRATCH_FILE, dir->fd, path->text) != 0 &&
        (!make_subfolder(dir, path->subfolder) ||
         renameat(dir->fd, SCRATCH_FILE, dir->fd, path->text) != 0))
        return false;
    note_resize(dir, path->subfolder, before, space_of(&after));
    return true;
}

bool cache_dir_remove(struct cache_dir *dir, const struct cache_path *path) {
    struct stat status;
    if (fstatat(dir->fd, path->text, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        unlinkat(dir->fd, path->text, 0) != 0)
        return errno == ENOENT;
    note_resize(dir, path->subfolder, space_of(&status), 0);
    return true;
}

struct sampled_file {
    struct cache_path path;
    uint64_t used_at;
};

struct file_sample {
    ARRAY_OF(struct sampled_file);
};

/* Whatever else is in the folder is neither counted nor removed. */
static bool is_cache_file(const char *name) {
    if (strspn(name, "0123456789abcdef") != ID_DIGITS)
        return false;
    struct bytes rest = bytes_str(name + ID_DIGITS);
    uint64_t number;
    return rest.len == 0 || (rest.len <= DECIMAL_SIZE && bytes_strip(&rest, BYTES(".")) &&
                             bytes_to_u64(rest, &number));
}

/* A file that finds no memory is left out of the sample. */
static void add_to_sample(struct file_sample *sample, unsigned subfolder, const char *name,
                          const struct stat *status) {
    struct sampled_file file = {
        .path.subfolder = subfolder,
        .used_at = (uint64_t)status->st_mtim.tv_sec * SECOND + (uint64_t)status->st_mtim.tv_nsec,
    };
    snprintf(file.path.text, sizeof file.path.text, "%s/%s", name_subfolder(subfolder).text, name);
    (void)array_push(sample, file);
}

/* Counts a subfolder afresh, and so also learns of files that others have deleted. */
static void scan(struct cache_dir *dir, unsigned subfolder, struct file_sample *sample) {
    int fd = openat(dir->fd, name_subfolder(subfolder).text, O_RDONLY | O_DIRECTORY | SAFELY);
    if (fd < 0 && errno == ENOENT)
        set_used(dir, subfolder, 0);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing) {
        if (fd >= 0)
            close(fd);
        return;
    }
    struct stat status;
    uint64_t used = fstat(fd, &status) == 0 ? space_of(&status) : 0;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (!is_cache_file(entry->d_name) ||
            fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        used += space_of(&status);
        if (sample)
            add_to_sample(sample, subfolder, entry->d_name, &status);
    }
    closedir(listing);
    set_used(dir, subfolder, used);
}

void cache_dir_count(struct cache_dir *dir, unsigned subfolder) {
    scan(dir, subfolder, NULL);
}

static int by_use(const void *a, const void *b) {
    return compare_u64(((const struct sampled_file *)a)->used_at,
                       ((const struct sampled_file *)b)->used_at);
}

/* Returns how many files it removed. */
static size_t evict_from_sample(struct cache_dir *dir, uint64_t most) {
    struct file_sample sample = {0};
    for (unsigned i = 0; i < SUBFOLDERS && sample.count < SAMPLE_SIZE; i++)
        scan(dir, dir->next_to_sample++ % SUBFOLDERS, &sample);
    array_sort(&sample, by_use);
    size_t oldest = sample.count < SAMPLE_SIZE ? sample.count /* These are all that there are. */
                                               : sample.count / SAMPLED_FOR_EACH_EVICTED;
    size_t removed = 0;
    for (size_t i = 0; i < oldest && dir->used > most; i++)
        removed += cache_dir_remove(dir, &sample.items[i].path);
    array_free(&sample);
    atomic_fetch_add(&dir->evictions, removed);
    return removed;
}

void cache_dir_shrink(struct cache_dir *dir, uint64_t most) {
    while (dir->used > most && evict_from_sample(dir, most) > 0)
        continue;
}
