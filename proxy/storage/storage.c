#include "proxy/storage/storage.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "proxy/auth/sigv4.h"
#include "proxy/fetch/buffered_transfer.h"
#include "proxy/fetch/projections.h"
#include "proxy/fetch/session.h"
#include "proxy/storage/local_file.h"

struct storage_state {
    struct storage storage;
    struct fetch_config config;
    struct loops loops;
    struct fetch fetch;
    struct bill *charged; /* In place of the storage's own. Or NULL. */
    pthread_mutex_t lock; /* Keeps storage_cancel() off the session while that is replaced. */
    bool is_cancelled;
    struct session session;
    struct arena arena;
};

static struct storage_state *storage_state_of(struct storage *storage) {
    return CONTAINER_OF(storage, struct storage_state, storage);
}

static bool name_s3_location(struct storage_state *state, struct bytes bucket, struct bytes key,
                             struct err *err) {
    if (bucket.len == 0 || bytes_starts_with(bucket, BYTES(".")))
        return err_set(err, ERR_INVALID, "an S3 location is s3://BUCKET/KEY");
    struct storage *storage = &state->storage;
    storage->bucket = arena_string(&state->arena, bucket);
    storage->key = arena_string(&state->arena, key);
    storage->url = arena_printf(&state->arena, "s3://%.*s%s%.*s", BYTES_ARG(bucket),
                                key.len ? "/" : "", BYTES_ARG(key));
    return arena_ok(&state->arena, err);
}

/* The user named it, so links may lead anywhere: the origin is the whole file system. */
static bool name_local_location(struct storage_state *state, const char *location,
                                struct err *err) {
    if (strstr(location, "://") && !bytes_starts_with(bytes_str(location), BYTES("file://")))
        return err_set(err, ERR_INVALID,
                       "%s is neither a path nor an s3:// URL; an endpoint goes after --origin",
                       location);
    char path[PATH_MAX];
    if (!realpath(strstr(location, "://") ? location + strlen("file://") : location, path))
        return err_set(err, ERR_NOT_FOUND, "cannot open %s: %m", location);
    struct storage *storage = &state->storage;
    storage->url = arena_string(&state->arena, bytes_str(path));
    storage->bucket = ROOT_BUCKET;
    storage->key = storage->url ? storage->url + 1 : NULL;
    state->config.is_local = true;
    return arena_ok(&state->arena, err);
}

static void begin_session(struct storage_state *state) {
    session_init(&state->session, &state->fetch, state->loops.items[0],
                 state->charged ? state->charged : state->storage.bill, clock_monotonic());
    session_allow_blocking(&state->session);
    state->storage.store = &state->session.store;
}

static bool open_state(struct storage_state *state, const char *location, struct err *err) {
    struct bytes bucket, key;
    if (split_s3_url(location, &bucket, &key) ? !name_s3_location(state, bucket, key, err)
                                              : !name_local_location(state, location, err))
        return false;
    state->storage.bill = bill_new();
    if (!state->storage.bill)
        return err_no_memory(err);
    if (!loops_start(&state->loops, 1, err) ||
        !fetch_open(&state->fetch, &state->config, &state->loops, err))
        return false;
    begin_session(state);
    return true;
}

struct storage *storage_open(const char *location, const struct fetch_config *config,
                             struct err *err) {
    struct storage_state *state = calloc(1, sizeof *state);
    if (!state) {
        (void)err_no_memory(err);
        return NULL;
    }
    pthread_mutex_init(&state->lock, NULL);
    state->config = *config;
    /* Commands and builds read nothing twice, and a disk cache is its server's alone. */
    state->config.cache_size = 0;
    state->config.disk.folder = NULL;
    if (open_state(state, location, err))
        return &state->storage;
    storage_close(&state->storage);
    return NULL;
}

void storage_close(struct storage *storage) {
    if (!storage)
        return;
    struct storage_state *state = storage_state_of(storage);
    if (storage->store)
        session_free(&state->session);
    fetch_close(&state->fetch, &state->loops);
    loops_free(&state->loops);
    bill_release(storage->bill);
    arena_free(&state->arena);
    pthread_mutex_destroy(&state->lock);
    free(state);
}

void storage_renew(struct storage *storage) {
    struct storage_state *state = storage_state_of(storage);
    pthread_mutex_lock(&state->lock);
    session_free(&state->session);
    begin_session(state);
    if (state->is_cancelled)
        session_cancel(&state->session);
    pthread_mutex_unlock(&state->lock);
}

void storage_charge_to(struct storage *storage, struct bill *bill) {
    storage_state_of(storage)->charged = bill;
    storage_renew(storage);
}

void storage_cancel(struct storage *storage) {
    struct storage_state *state = storage_state_of(storage);
    pthread_mutex_lock(&state->lock);
    state->is_cancelled = true;
    session_cancel(&state->session);
    pthread_mutex_unlock(&state->lock);
}

struct projection_store storage_projections(struct storage *storage, struct arena *arena) {
    return fetch_projection_store(&storage_state_of(storage)->fetch, storage->bucket, storage->key,
                                  arena);
}

const char *storage_identity(struct storage *storage, const char *key, struct arena *arena) {
    return fetch_identity(&storage_state_of(storage)->fetch, storage->bucket, key, arena);
}

/* Writing, at S3 or in a folder */

struct file_upload {
    struct upload upload;
    int fd;
    uint64_t position;
};

/* This reads a file on the event loop, which is this storage's own and has nobody else to serve. */
static size_t read_upload(struct upload *upload, uint8_t *out, size_t room) {
    struct file_upload *file = CONTAINER_OF(upload, struct file_upload, upload);
    ssize_t n =
        pread(file->fd, out, min_u64(room, upload->size - file->position), (off_t)file->position);
    if (n < 0 || (n == 0 && file->position < upload->size))
        return UPLOAD_FAILED;
    file->position += (uint64_t)n;
    return (size_t)n;
}

/* A transfer never retries a write, since it cannot know that this is safe. To put a whole object
 * or delete one twice is, so the retries are here. */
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
