#include "tests/unit/support/memory_store.h"

#include <inttypes.h>

#include "base/map.h"
#include "tests/unit/support/check.h"

struct stored {
    const char *bucket, *key, *etag;
    struct text content;
    uint64_t version;
    bool exists;
    bool is_cached; /* As in the proxy, a new handle then knows its size without a read. */
};

struct handle {
    struct object object;
    struct stored *stored;
    struct ranges held;
};

struct memory_state {
    struct arena names; /* For the store's life. */
    struct map objects, cache;
    uint64_t versions;
    struct arena request;
    struct map handles;
};

static void *made(void *pointer) {
    if (!pointer)
        check_fail(__FILE__, __LINE__, "out of memory");
    return pointer;
}

static struct memory_store *memory_of(struct store *store) {
    return CONTAINER_OF(store, struct memory_store, store);
}

static struct handle *handle_of(struct object *object) {
    return CONTAINER_OF(object, struct handle, object);
}

/* The entry for this name, made if need be, whether or not the object exists. */
static struct stored *find_stored(struct memory_state *state, const char *bucket, const char *key) {
    struct bytes name = bytes_str(made(arena_printf(&state->request, "%s/%s", bucket, key)));
    struct stored *stored = map_get(&state->objects, name);
    if (stored)
        return stored;
    stored = made(arena_alloc(&state->names, 1, sizeof *stored));
    stored->bucket = made(arena_string(&state->names, bytes_str(bucket)));
    stored->key = made(arena_string(&state->names, bytes_str(key)));
    assert_true(map_put(&state->objects, arena_bytes(&state->names, name), stored));
    return stored;
}

static struct object *open_object(struct store *store, const char *bucket, const char *key,
                                  const char *etag, uint64_t size, struct err *err) {
    (void)err;
    struct memory_state *state = memory_of(store)->state;
    struct bytes name = bytes_str(
        made(arena_printf(&state->request, "%s/%s %s", bucket, key, etag ? etag : "current")));
    struct handle *handle = map_get(&state->handles, name);
    if (handle)
        return &handle->object;

    handle = made(arena_alloc(&state->request, 1, sizeof *handle));
    struct stored *stored = handle->stored = find_stored(state, bucket, key);
    handle->object = (struct object){.bucket = stored->bucket, .key = stored->key, .size = size};
    if (etag) {
        handle->object.etag = made(arena_string(&state->request, bytes_str(etag)));
    } else if (stored->is_cached) {
        handle->object.etag = stored->etag;
        handle->object.size = stored->content.len;
    }
    assert_true(map_put(&state->handles, name, handle));
    return &handle->object;
}

/* Pins the version, and clips the want to it. */
static bool resolve(struct want *want, struct err *err) {
    struct object *object = want->object;
    const struct stored *stored = handle_of(object)->stored;
    if (!stored->exists) {
        want->range = (struct range){0};
        object->absent = object->optional;
        return object->optional ||
               err_set(err, ERR_NOT_FOUND, "no object %s/%s", object->bucket, object->key);
    }
    if (object->etag && strcmp(object->etag, stored->etag) != 0)
        return err_set(err, ERR_CHANGED, "%s/%s has changed", object->bucket, object->key);
    object->etag = stored->etag;
    uint64_t size = object->size = stored->content.len;
    if (want->from_end)
        want->range = (struct range){size - min_u64(size, range_size(want->range)), size};
    want->range = (struct range){min_u64(want->range.start, size), min_u64(want->range.end, size)};
    return true;
}

static void plan_object(const struct memory_store *memory, struct object *object,
                        const struct want *wants, size_t count, struct ranges *reads) {
    struct ranges missing = {0};
    for (size_t i = 0; i < count; i++)
        if (wants[i].object == object)
            assert_true(array_push(&missing, wants[i].range));
    ranges_normalize(&missing);
    assert_true(ranges_subtract(&missing, &handle_of(object)->held));
    assert_true(coalesce(&missing, &memory->rule, reads));
    array_free(&missing);
}

static bool plan(struct store *store, const struct want *wants, size_t count, struct ranges *reads,
                 struct err *err) {
    (void)err;
    for (size_t i = 0; i < count; i++)
        assert_true(wants[i].object == wants[0].object && wants[i].object->size != SIZE_UNKNOWN);
    plan_object(memory_of(store), wants[0].object, wants, count, reads);
    return true;
}

static bool count_round(struct memory_store *memory, const struct want *wants, size_t count,
                        struct err *err) {
    size_t first = memory->reads.count, position = 0;
    bool asks_origin = false;
    for (size_t i = 0; i < count; i++)
        asks_origin |= wants[i].object->absent || wants[i].object->size == 0;
    for (struct handle *handle; (handle = map_next(&memory->state->handles, &position));)
        plan_object(memory, &handle->object, wants, count, &memory->reads);
    if (!asks_origin && memory->reads.count == first)
        return true;
    if (memory->store.work_left != UINT64_MAX)
        return err_set(err, ERR_WOULD_BLOCK, "an event loop cannot read");

    memory->counts.reads += memory->reads.count - first;
    for (size_t i = first; i < memory->reads.count; i++)
        memory->counts.bytes += range_size(memory->reads.items[i]);
    return ++memory->counts.rounds != memory->failing_round ||
           err_set(err, ERR_ORIGIN, "the origin failed, as the test asked");
}

/* A copy of the exact size lets the sanitizer see a read past its end. */
static bool deliver(struct memory_store *memory, struct want *want, struct err *err) {
    struct handle *handle = handle_of(want->object);
    struct buf *buf = buf_new(range_size(want->range), &memory->budget, err);
    if (!buf)
        return false;
    if (buf->len > 0)
        memcpy(buf->data, handle->stored->content.ptr + want->range.start, buf->len);
    want->got = slice_from(buf);
    if (want->why == PURPOSE_DATA)
        memory->counts.data_bytes += buf->len;
    if (want->why == PURPOSE_INDEX) {
        assert_true(array_push(&handle->held, want->range));
        ranges_normalize(&handle->held);
    }
    return true;
}

static bool read_wants(struct store *store, struct want *wants, size_t count, struct err *err) {
    for (size_t i = 0; i < count; i++)
        if (!resolve(&wants[i], err))
            return false;
    if (!count_round(memory_of(store), wants, count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (!deliver(memory_of(store), &wants[i], err)) {
            wants_release(wants, i);
            return false;
        }
    }
    return true;
}

static int compare_listed(const void *a, const void *b) {
    return strcmp(((const struct listed *)a)->name, ((const struct listed *)b)->name);
}

static struct listed describe(const struct stored *stored, struct bytes name, bool recursive,
                              struct arena *arena) {
    size_t slash = recursive ? BYTES_NOT_FOUND : bytes_find(name, BYTES("/"));
    if (slash != BYTES_NOT_FOUND)
        return (struct listed){.name = arena_string(arena, bytes_head(name, slash + 1))};
    return (struct listed){.name = arena_string(arena, name),
                           .etag = arena_string(arena, bytes_str(stored->etag)),
                           .size = stored->content.len,
                           .modified = stored->version};
}

static bool list_one(const struct memory_state *state, struct listing *listing, struct arena *arena,
                     struct err *err) {
    struct listed *entries = arena_alloc(arena, state->objects.count + 1, sizeof *entries);
    size_t count = 0, position = 0;
    for (const struct stored *stored; entries && (stored = map_next(&state->objects, &position));) {
        struct bytes name = bytes_str(stored->key);
        if (stored->exists && strcmp(stored->bucket, listing->bucket) == 0 &&
            bytes_strip(&name, bytes_str(listing->prefix)))
            entries[count++] = describe(stored, name, listing->recursive, arena);
    }
    if (!entries || arena->failed)
        return arena_ok(arena, err);
    qsort(entries, count, sizeof *entries, compare_listed);
    listing->entries = entries;
    listing->count = 0;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || compare_listed(&entries[listing->count - 1], &entries[i]) != 0)
            entries[listing->count++] = entries[i];
    return true;
}

static bool list(struct store *store, struct listing *listings, size_t count, struct arena *arena,
                 struct err *err) {
    struct memory_store *memory = memory_of(store);
    if (store->work_left != UINT64_MAX)
        return err_set(err, ERR_WOULD_BLOCK, "an event loop cannot list");
    memory->counts.list_rounds++;
    memory->counts.listings += count;
    for (size_t i = 0; i < count; i++)
        if (!list_one(memory->state, &listings[i], arena, err))
            return false;
    return true;
}

static void select_blocks(struct store *store, uint64_t blocks, uint64_t bytes) {
    memory_of(store)->counts.selected_blocks += blocks;
    memory_of(store)->counts.selected_bytes += bytes;
}

static struct shared *get_named(struct store *store, struct bytes name) {
    struct shared *value = map_get(&memory_of(store)->state->cache, name);
    return value ? shared_retain(value) : NULL;
}

static void put_named(struct store *store, struct bytes name, struct shared *value) {
    struct memory_state *state = memory_of(store)->state;
    if (!memory_of(store)->caching)
        return;
    struct shared *replaced = map_remove(&state->cache, name);
    assert_true(map_put(&state->cache, arena_bytes(&state->names, name), shared_retain(value)));
    shared_release(replaced);
}

/* ETags are unique within a store, so one names the object too. */
static struct bytes cache_name(struct store *store, const struct want *source, enum form form) {
    assert_non_null(source->object->etag);
    return bytes_str(
        made(arena_printf(&memory_of(store)->state->request, "%s %d %" PRIu64 " %" PRIu64,
                          source->object->etag, form, source->range.start, source->range.end)));
}

static struct shared *get_decoded(struct store *store, const struct want *source, enum form form) {
    if (!source->object->etag)
        return NULL;
    struct shared *value = get_named(store, cache_name(store, source, form));
    if (value && source->why == PURPOSE_DATA)
        memory_of(store)->counts.recalled_bytes += range_size(source->range);
    return value;
}

static void put_decoded(struct store *store, const struct want *source, enum form form,
                        struct shared *value) {
    put_named(store, cache_name(store, source, form), value);
    if (form == FORM_HFILE && memory_of(store)->caching)
        handle_of(source->object)->stored->is_cached = true;
}

struct memory_store *memory_store_new(void) {
    static const struct store_ops ops = {open_object, read_wants,    plan,
                                         list,        select_blocks, get_decoded,
                                         put_decoded, get_named,     put_named};
    struct memory_store *memory = made(calloc(1, sizeof *memory));
    memory->state = made(calloc(1, sizeof *memory->state));
    memory->store = (struct store){
        .ops = &ops, .budget = &memory->budget, .tail_size = 64 * KIB, .work_left = UINT64_MAX};
    memory->rule = (struct coalesce_rule){.mode = COALESCE_OFF, .max_span = 16 * MIB};
    memory->caching = true;
    memory->budget.limit = 512 * MIB;
    return memory;
}

void memory_store_next_request(struct memory_store *memory) {
    size_t position = 0;
    for (struct handle *handle; (handle = map_next(&memory->state->handles, &position));)
        array_free(&handle->held);
    map_free(&memory->state->handles);
    arena_free(&memory->state->request);
    array_free(&memory->reads);
    memory->counts = (struct store_counts){0};
    memory->store.work_left = UINT64_MAX;
}

void memory_store_clear_cache(struct memory_store *memory) {
    size_t position = 0;
    for (struct shared *value; (value = map_next(&memory->state->cache, &position));)
        shared_release(value);
    map_free(&memory->state->cache);
    position = 0;
    for (struct stored *stored; (stored = map_next(&memory->state->objects, &position));)
        stored->is_cached = false;
}

void memory_store_free(struct memory_store *memory) {
    memory_store_next_request(memory);
    memory_store_clear_cache(memory);
    size_t position = 0;
    for (struct stored *stored; (stored = map_next(&memory->state->objects, &position));)
        text_free(&stored->content);
    map_free(&memory->state->objects);
    arena_free(&memory->state->names);
    uint64_t still_charged = memory->budget.used;
    free(memory->state);
    free(memory);
    assert_int_equal(still_charged, 0);
}

void memory_store_put(struct memory_store *memory, const char *bucket, const char *key,
                      struct bytes content) {
    struct memory_state *state = memory->state;
    struct text copy = {0}; /* `content` may be part of the version that it replaces. */
    text_put(&copy, content);
    assert_false(copy.failed);

    struct stored *stored = find_stored(state, bucket, key);
    text_free(&stored->content);
    stored->is_cached = false;
    stored->content = copy;
    stored->exists = true;
    stored->version = ++state->versions;
    stored->etag = made(arena_printf(&state->names, "\"%" PRIu64 "\"", stored->version));
}

struct bytes memory_store_get(struct memory_store *memory, const char *bucket, const char *key) {
    const struct stored *stored = find_stored(memory->state, bucket, key);
    assert_true(stored->exists);
    return text_bytes(&stored->content);
}

struct object *memory_store_object(struct memory_store *memory, const char *key) {
    return open_object(&memory->store, MEMORY_BUCKET, key, NULL, SIZE_UNKNOWN, NULL);
}
