/* The part of proxy/storage/storage.h that writes, at S3 or in a folder. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "proxy/auth/sigv4.h"
#include "proxy/fetch/buffered_transfer.h"
#include "proxy/storage/local_file.h"
#include "proxy/storage/storage_state.h"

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
        struct buffered_transfer buffered = {
            .transfer.request = {.method = file ? "PUT" : "DELETE",
                                 .bucket = storage->bucket,
                                 .key = key,
                                 .upload = file ? &file->upload : NULL}};
        if (file)
            file->position = 0;
        bool ok = buffered_transfers_run(&state->session.requester, &buffered, 1, err);
        text_free(&buffered.body);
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

/* Only a write can show that S3 allows one. A listing shows the other mistakes: no such bucket, no
 * such endpoint, bad credentials. Those who may write need not be allowed to list. */
static bool check_bucket(struct storage *storage, const char *key, struct err *err) {
    struct arena arena = {0};
    struct listing listing = {.bucket = storage->bucket, .prefix = key};
    bool is_listed = store_list(storage->store, &listing, 1, &arena, err);
    arena_free(&arena);
    if (!is_listed && strcmp(err->code, "AccessDenied") != 0)
        return err_wrap(err, "cannot write s3://%s/%s", storage->bucket, key);
    err_clear(err);
    return true;
}

bool storage_check_put(struct storage *storage, const char *key, struct err *err) {
    char path[PATH_MAX];
    return local_path(storage, key, path) ? local_file_check(path, err)
                                          : check_bucket(storage, key, err);
}

bool storage_put(struct storage *storage, const char *key, int fd, uint64_t size, struct err *err) {
    char path[PATH_MAX];
    if (local_path(storage, key, path))
        return local_file_put(path, fd, size, err);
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
