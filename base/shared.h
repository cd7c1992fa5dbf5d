/* Reference-counted values that are immutable once shared, so any thread may use and release
 * them. Each stays charged to its budget until the last reference goes. */
#pragma once

#include "base/budget.h"
#include "base/bytes.h"

/* The first member of every shared value. */
struct shared {
    atomic_uint references;
    size_t size; /* Of this allocation. */
    size_t cost; /* With what it points to. */
    struct budget *budget;
    void (*finish)(struct shared *); /* Releases what the value points to. May be NULL. */
};

/* Allocates `size` bytes, the first `zeroed` of them cleared, with one reference. */
void *shared_new(size_t size, size_t zeroed, struct budget *budget, void (*finish)(struct shared *),
                 struct err *err);

/* Adds memory that the value points to to its cost. Only before it is shared. */
bool shared_charge(struct shared *shared, size_t size, struct err *err);

static inline struct shared *shared_retain(struct shared *shared) {
    atomic_fetch_add_explicit(&shared->references, 1, memory_order_relaxed);
    return shared;
}

void shared_release(struct shared *shared); /* Accepts NULL. */

/* Shared bytes. Whoever makes them fills them in first. */
struct buf {
    struct shared shared;
    size_t len;
    uint8_t data[];
};

struct buf *buf_new(size_t len, struct budget *budget, struct err *err);

static inline void buf_release(struct buf *buf) {
    shared_release(buf ? &buf->shared : NULL);
}

/* A view that keeps its bytes alive. A zeroed slice is empty. */
struct slice {
    struct bytes bytes;
    struct shared *owner;
};

/* Takes over the caller's reference to `buf`. */
static inline struct slice slice_from(struct buf *buf) {
    return (struct slice){bytes_of(buf->data, buf->len), &buf->shared};
}

/* A new reference to part of `whole`, clipped to it. */
static inline struct slice slice_part(struct slice whole, size_t offset, size_t len) {
    return (struct slice){bytes_head(bytes_skip(whole.bytes, offset), len),
                          whole.owner ? shared_retain(whole.owner) : NULL};
}

static inline void slice_release(struct slice *slice) {
    shared_release(slice->owner);
    *slice = (struct slice){0};
}
