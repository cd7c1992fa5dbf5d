/* All that seek/ knows of the world. A store belongs to one request and is used by one thread at
 * a time; it carries that request's scope, meter, deadline and cancellation.
 *
 * On an event loop the store answers from memory only, and otherwise fails with ERR_WOULD_BLOCK:
 * the caller passes that up unchanged, and the whole request starts again on a worker. The same
 * goes for ERR_CHANGED. Never treat these, or ERR_MEMORY or ERR_CANCELLED, as "unreadable". */
#pragma once

#include "base/arena.h"
#include "base/range.h"
#include "base/shared.h"

#define SIZE_UNKNOWN UINT64_MAX

enum { MAX_RESTARTS = 2 }; /* After ERR_CHANGED, and only while nothing has been answered. */

/* One version of one stored object. The store owns it. The first read pins the version. */
struct object {
    const char *bucket;
    const char *key;
    const char *etag; /* NULL until known. */
    uint64_t size;    /* SIZE_UNKNOWN until known. */
    bool optional; /* Set by the caller: a read of a missing object sets `absent` and succeeds. */
    bool absent;
};

struct want {
    struct object *object;
    struct range range; /* The store clips it to the object, so it may ask for "up to N bytes". */
    bool from_end;      /* Ask for the last range_size(range) bytes; the store then sets `range`. */
    enum purpose why;
    struct slice got; /* Set by a successful read. The caller releases it. */
};

/* A want for the last `size` bytes, which needs no knowledge of the object's length. */
static inline struct want want_tail(struct object *object, uint64_t size) {
    return (struct want){
        .object = object, .range = {0, size}, .from_end = true, .why = PURPOSE_INDEX};
}

struct listed {
    const char *name; /* What follows the prefix. A folder's ends with a slash. */
    const char *etag; /* NULL for a folder. */
    uint64_t size;
    uint64_t modified;         /* Nanoseconds since 1970. */
    const char *storage_class; /* NULL for STANDARD. */
};

/* For bsearch() among entries in byte order, with a `struct bytes` as the name. */
static inline int listed_order(const void *name, const void *entry) {
    return bytes_compare(*(const struct bytes *)name,
                         bytes_str(((const struct listed *)entry)->name));
}

struct listing {
    const char *bucket;
    const char *prefix;
    bool recursive;         /* Otherwise subfolders are listed, not entered. */
    struct listed *entries; /* Set by store_list(), every page of them, in byte order. */
    size_t count;
};

/* What a cached value was decoded into. */
enum form { FORM_HFILE, FORM_INDEX_BLOCK, FORM_DATA_BLOCK, FORM_BLOOM, FORM_LOG, FORM_DOCUMENT };

struct store;

/* Call these through the functions below. */
struct store_ops {
    struct object *(*object)(struct store *, const char *bucket, const char *key, const char *etag,
                             uint64_t size, struct err *);
    bool (*read)(struct store *, struct want *, size_t count, struct err *);
    bool (*plan)(struct store *, const struct want *, size_t count, struct ranges *, struct err *);
    bool (*list)(struct store *, struct listing *, size_t count, struct arena *, struct err *);
    void (*select)(struct store *, uint64_t blocks, uint64_t bytes);
    struct shared *(*get_decoded)(struct store *, const struct want *, enum form);
    void (*put_decoded)(struct store *, const struct want *, enum form, struct shared *);
    struct shared *(*get_named)(struct store *, struct bytes name);
    void (*put_named)(struct store *, struct bytes name, struct shared *);
};

struct store {
    const struct store_ops *ops;
    struct budget *budget; /* Pays for what the request allocates in bulk. */
    uint64_t tail_size;    /* How much of an HFile's end to read first. */
    uint64_t now;          /* When the request arrived, in monotonic nanoseconds. */
    uint64_t work_left;    /* See store_allow_work(). UINT64_MAX on a worker. */
};

/* A handle, without any I/O; the same one for the same arguments. `etag` and `size` pin it to a
 * listing's version; pass NULL and SIZE_UNKNOWN to take the current one. */
static inline struct object *store_object(struct store *store, const char *bucket, const char *key,
                                          const char *etag, uint64_t size, struct err *err) {
    return store->ops->object(store, bucket, key, etag, size, err);
}

/* Reads all wants in one round trip: they may span objects, and are merged, shared and cached as
 * the store sees fit. What was read for PURPOSE_INDEX stays at hand for the whole request, so
 * asking again for any part of it is free. On failure no want holds anything. */
static inline bool store_read(struct store *store, struct want *wants, size_t count,
                              struct err *err) {
    return count == 0 || store->ops->read(store, wants, count, err);
}

/* Appends the reads that store_read() would make now for wants of one object whose size is known.
 * None means that the bytes are at hand. */
static inline bool store_plan(struct store *store, const struct want *wants, size_t count,
                              struct ranges *reads, struct err *err) {
    return count == 0 || store->ops->plan(store, wants, count, reads, err);
}

/* Runs the listings side by side, always at the origin. Their entries live in `arena`. */
static inline bool store_list(struct store *store, struct listing *listings, size_t count,
                              struct arena *arena, struct err *err) {
    return count == 0 || store->ops->list(store, listings, count, arena, err);
}

/* Tells the meter of data blocks once they are chosen, before they are read or taken from the
 * cache. */
static inline void store_select(struct store *store, uint64_t blocks, uint64_t stored_bytes) {
    store->ops->select(store, blocks, stored_bytes);
}

/* A new reference to what was cached for this form, object version and range, or NULL.
 * A hit for PURPOSE_DATA is metered as cached, so ask for each chosen block once. */
static inline struct shared *store_get_decoded(struct store *store, const struct want *source,
                                               enum form form) {
    return store->ops->get_decoded(store, source, form);
}

/* Offers a decoded value to later requests. The caller keeps its own reference. The value must
 * not point to the store or its objects, which it outlives. */
static inline void store_put_decoded(struct store *store, const struct want *source, enum form form,
                                     struct shared *value) {
    store->ops->put_decoded(store, source, form, value);
}

/* The same for values that belong to no one object, such as a table's snapshot. Whether one is
 * still true is for the caller to check. A put replaces the earlier value. */
static inline struct shared *store_get_named(struct store *store, struct bytes name) {
    return store->ops->get_named(store, name);
}

static inline void store_put_named(struct store *store, struct bytes name, struct shared *value) {
    store->ops->put_named(store, name, value);
}

/* Call before computing in proportion to `bytes`, such as inflating or indexing a block.
 * An event loop allows little of that. */
static inline bool store_allow_work(struct store *store, uint64_t bytes, struct err *err) {
    if (store->work_left == UINT64_MAX)
        return true;
    if (bytes > store->work_left)
        return err_set(err, ERR_WOULD_BLOCK, "too much work for an event loop");
    store->work_left -= bytes;
    return true;
}

void wants_release(struct want *wants, size_t count);
