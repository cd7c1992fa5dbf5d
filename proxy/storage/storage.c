#include "proxy/storage/storage.h"

#include <limits.h>

#include "base/clock.h"
#include "proxy/fetch/projections.h"
#include "proxy/storage/storage_state.h"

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
    session_init(&state->session, &state->fetch, state->loops.items[0], state->storage.bill,
                 clock_monotonic());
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
    state->config = *config;
    state->config.cache_size = 0; /* A command reads nothing twice. */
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
    free(state);
}

void storage_renew(struct storage *storage) {
    struct storage_state *state = storage_state_of(storage);
    session_free(&state->session);
    begin_session(state);
}

struct projection_store storage_projections(struct storage *storage, struct arena *arena) {
    return fetch_projection_store(&storage_state_of(storage)->fetch, storage->bucket, storage->key,
                                  arena);
}

const char *storage_identity(struct storage *storage, const char *key, struct arena *arena) {
    return fetch_identity(&storage_state_of(storage)->fetch, storage->bucket, key, arena);
}
