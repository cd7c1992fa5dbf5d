#include "proxy/storage/local_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "proxy/storage/scratch.h"

/* One that is cut to fit is still too long for the system, which then says so. */
struct path {
    char text[PATH_MAX + 1];
};

static struct path path_of(struct bytes name) {
    struct path path;
    snprintf(path.text, sizeof path.text, "%.*s", BYTES_ARG(name.len ? name : BYTES(".")));
    return path;
}

static struct path draft_of(const char *path) {
    struct path draft;
    snprintf(draft.text, sizeof draft.text, "%s.%d.tmp", path, (int)getpid());
    return draft;
}

static struct bytes parent_of(struct bytes path) {
    size_t slash = bytes_find_last(path, BYTES("/"));
    return bytes_head(path, slash == BYTES_NOT_FOUND ? 0 : max_u64(slash, 1));
}

struct bytes existing_part(struct bytes path) {
    while (path.len > 0 && access(path_of(path).text, F_OK) != 0 && errno == ENOENT)
        path = parent_of(path);
    return path;
}

void make_parent_folders(const char *path) {
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));)
        mkdir(path_of(bytes_of(path, (size_t)(slash - path))).text, 0777);
}

static bool cannot_write(const char *path, int reason, struct err *err) {
    return err_set(err, ERR_SYSTEM, "cannot write %s: %s", path, strerror(reason));
}

bool local_file_check(const char *path, struct err *err) {
    struct stat status;
    if (path_file_name(bytes_str(path)).len == 0 ||
        (stat(path, &status) == 0 && S_ISDIR(status.st_mode)))
        return cannot_write(path, *path ? EISDIR : ENOENT, err);
    if (path_file_name(bytes_str(draft_of(path).text)).len > NAME_MAX)
        return cannot_write(path, ENAMETOOLONG, err);
    /* access() would tell root that it may write anywhere, in /proc too. */
    int probe = open_unnamed_file(path_of(existing_part(parent_of(bytes_str(path)))).text);
    if (probe < 0)
        return cannot_write(path, errno, err);
    close(probe);
    return true;
}

static bool copy_file(int from, int to, uint64_t size) {
    errno = EIO; /* What an early end amounts to. */
    for (off_t position = 0; (uint64_t)position < size;)
        if (sendfile(to, from, &position, min_u64(size - (uint64_t)position, GIB)) <= 0)
            return false;
    return fsync(to) == 0;
}

bool local_file_put(const char *path, int fd, uint64_t size, struct err *err) {
    struct path draft = draft_of(path);
    make_parent_folders(path);
    int out = open(draft.text, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (out < 0)
        return cannot_write(path, errno, err);
    bool ok = (copy_file(fd, out, size) && rename(draft.text, path) == 0) ||
              cannot_write(path, errno, err);
    close(out);
    if (!ok)
        unlink(draft.text);
    return ok;
}
