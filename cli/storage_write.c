/* storage_put() and storage_delete(), at S3 or in a folder. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/storage_state.h"
#include "proxy/auth/sigv4.h"
#include "proxy/fetch/exchange.h"

struct file_upload {
    struct upload upload;
    int fd;
    uint64_t position;
};

/* This reads a file on the event loop, which in a command has nobody else to serve. */
static size_t read_upload(struct upload *upload, uint8_t *out, size_t room) {
    struct file_upload *file = CONTAINER_OF(upload, struct file_upload, upload);
    ssize_t n =
        pread(file->fd, out, min_u64(room, upload->size - file->position), (off_t)file->position);
    if (n < 0 || (n == 0 && file->position < upload->size))
        return UPLOAD_FAILED;
    file->position += (uint64_t)n;
    return (size_t)n;
}

/* Transfers never repeat a write, but these two are safe to. */
static bool write_to_s3(struct storage *storage, const char *key, struct file_upload *file,
                        struct err *err) {
    struct storage_state *state = storage_state_of(storage);
    for (unsigned attempt = 0;; attempt++) {
        struct exchange exchange = {.transfer.request = {.method = file ? "PUT" : "DELETE",
                                                         .bucket = storage->bucket,
                                                         .key = key,
                                                         .upload = file ? &file->upload : NULL}};
        if (file)
            file->position = 0;
        bool ok = exchanges_run(&state->session.requester, &exchange, 1, err);
        text_free(&exchange.body);
        if (ok || (!file && err->kind == ERR_NOT_FOUND)) {
            err_clear(err);
            return true;
        }
        if (s3_error_status(err) < 500 || attempt == state->config.retries)
            return err_wrap(err, "cannot %s s3://%s/%s", file ? "write" : "delete", storage->bucket,
                            key);
        err_clear(err);
        usleep(100000U << min_u64(attempt, 4));
    }
}

/* False for S3. */
static bool local_path(struct storage *storage, const char *key, char path[static PATH_MAX]) {
    const char *root = storage_state_of(storage)->fetch.main.origin->folder;
    if (root && strcmp(storage->bucket, ROOT_BUCKET) == 0)
        snprintf(path, PATH_MAX, "/%s", key);
    else if (root)
        snprintf(path, PATH_MAX, "%s/%s/%s", root, storage->bucket, key);
    return root != NULL;
}

static bool make_parents(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        bool exists = mkdir(path, 0777) == 0 || errno == EEXIST || access(path, F_OK) == 0;
        *slash = '/';
        if (!exists)
            return false;
    }
    return true;
}

static bool copy_file(int from, int to, uint64_t size) {
    for (off_t position = 0; (uint64_t)position < size;)
        if (sendfile(to, from, &position, min_u64(size - (uint64_t)position, GIB)) <= 0)
            return false;
    return fsync(to) == 0;
}

/* A killed writer leaves only NAME.PID.tmp, which listings show and storage_delete() removes. */
static bool put_file(char *path, int fd, uint64_t size, struct err *err) {
    char draft[PATH_MAX + 32];
    snprintf(draft, sizeof draft, "%s.%d.tmp", path, (int)getpid());
    int out = make_parents(path) ? open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666) : -1;
    bool ok = (out >= 0 && copy_file(fd, out, size) && rename(draft, path) == 0) ||
              err_set(err, ERR_SYSTEM, "cannot write %s: %m", path);
    if (out >= 0)
        close(out);
    if (!ok)
        unlink(draft);
    return ok;
}

bool storage_put(struct storage *storage, const char *key, int fd, uint64_t size, struct err *err) {
    char path[PATH_MAX];
    if (local_path(storage, key, path))
        return put_file(path, fd, size, err);
    struct file_upload file = {{size, SIGV4_UNSIGNED_PAYLOAD, read_upload}, fd, 0};
    return write_to_s3(storage, key, &file, err);
}

bool storage_delete(struct storage *storage, const char *key, struct err *err) {
    char path[PATH_MAX];
    if (!local_path(storage, key, path))
        return write_to_s3(storage, key, NULL, err);
    return unlink(path) == 0 || errno == ENOENT ||
           err_set(err, ERR_SYSTEM, "cannot delete %s: %m", path);
}
