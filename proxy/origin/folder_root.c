#include "proxy/origin/folder_root.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include <xxhash.h>

#include "base/path.h"
#include "proxy/origin/origin.h"

bool folder_root_open(struct folder_root *root, const char *path, struct err *err) {
    root->path = realpath(path, NULL);
    root->fd = root->path ? open(root->path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
    if (root->fd < 0 && errno == ENOMEM)
        return err_no_memory(err);
    return root->fd >= 0 ||
           err_set(err, ERR_INVALID,
                   "cannot open the folder %s (%m): an origin is a folder, or a URL that starts "
                   "with http:// or https://",
                   path);
}

void folder_root_close(struct folder_root *root) {
    if (root->fd >= 0)
        close(root->fd);
    free(root->path);
}

/* Follows no link, so one that appears after the path was checked leads nowhere. */
static int open_beneath(int root_fd, char *relative, int last_flags) {
    int at = root_fd;
    for (;;) {
        const char *segment = strsep(&relative, "/");
        int flags = relative ? O_PATH | O_DIRECTORY : last_flags;
        int fd = openat(at, *segment ? segment : ".", flags | O_NOFOLLOW | O_CLOEXEC);
        int error = errno;
        if (at != root_fd)
            close(at);
        errno = error;
        if (fd < 0 || !relative)
            return fd;
        at = fd;
    }
}

static int open_inside(const struct folder_root *root, const char *bucket, const char *key,
                       int flags) {
    char joined[PATH_MAX], real[PATH_MAX];
    int len =
        snprintf(joined, sizeof joined, "%s/%s%s%s", root->path, bucket, *key ? "/" : "", key);
    errno = ENOENT;
    /* To S3, `a//b` and `a/./b` are other keys than `a/b`, and no file has them. */
    if (len >= (int)sizeof joined || !path_is_safe(bytes_str(key)) ||
        (strcmp(bucket, ROOT_BUCKET) != 0 && !path_is_safe(bytes_str(bucket))) ||
        !realpath(joined, real))
        return -1;

    size_t root_len = strcmp(root->path, "/") == 0 ? 0 : strlen(root->path);
    errno = ENOENT;
    if (strncmp(real, root->path, root_len) != 0 || (real[root_len] && real[root_len] != '/'))
        return -1;
    return open_beneath(root->fd, real + root_len + (real[root_len] == '/'), flags);
}

static int open_and_stat(const struct folder_root *root, const char *bucket, const char *key,
                         int flags, struct stat *status) {
    int fd = open_inside(root, bucket, key, flags);
    if (fd < 0 && (errno == ENOTDIR || errno == ELOOP || errno == ENAMETOOLONG || errno == ENXIO))
        errno = ENOENT;
    if (fd >= 0 && fstat(fd, status) != 0) {
        close(fd);
        return -1;
    }
    return fd;
}

int folder_root_open_path(const struct folder_root *root, const char *bucket, const char *key,
                          struct stat *status) {
    /* O_NONBLOCK keeps a FIFO from holding the thread. */
    return open_and_stat(root, bucket, key, O_RDONLY | O_NONBLOCK | O_NOCTTY, status);
}

bool folder_root_stat(const struct folder_root *root, const char *bucket, const char *key,
                      struct stat *status) {
    int fd = open_and_stat(root, bucket, key, O_PATH, status);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

bool folder_failure(const char *verb, const char *bucket, const char *key, struct err *err) {
    return err_set(err, errno == EACCES || errno == EPERM ? ERR_DENIED : ERR_ORIGIN,
                   "cannot %s %s/%s in the origin folder: %m", verb, bucket, key);
}

struct folder_etag folder_etag(const struct stat *status) {
    /* The change time catches a rewrite that restores the modification time. */
    const int64_t identity[] = {
        (int64_t)status->st_ino, status->st_size,        status->st_mtim.tv_sec,
        status->st_mtim.tv_nsec, status->st_ctim.tv_sec, status->st_ctim.tv_nsec,
    };
    XXH128_hash_t hash = XXH3_128bits(identity, sizeof identity);
    struct folder_etag etag;
    snprintf(etag.text, sizeof etag.text, "\"%016" PRIx64 "%016" PRIx64 "-1\"", hash.high64,
             hash.low64);
    return etag;
}
