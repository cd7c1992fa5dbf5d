/* One version of an object: its ETag, size and headers, and which of its parts the cache holds.
 * Everything cached about an object is keyed by its version, so versions never mix. */
#pragma once

#include <pthread.h>
#include <time.h>

#include "base/params.h"
#include "proxy/fetch/cache.h"
#include "proxy/fetch/extents.h"

/* The first byte of every cache key. */
enum key_space { KEY_VERSION = 'v', KEY_PART = 'p', KEY_DECODED = 'd', KEY_NAMED = 'n' };

struct version {
    struct shared shared;
    uint64_t serial;
    uint64_t size;
    const char *etag; /* "" if the origin gave none. */
    time_t modified;
    struct params headers; /* Those that describe the object. */
    struct arena arena;

    _Atomic uint64_t confirmed_at; /* When the latest call that found it current was sent, or 0. */
    _Atomic uint64_t read_at;      /* The same without listings, which prove no right to read. */
    atomic_bool is_data;           /* It is no index, and no part of a timeline. */
    bool has_estimated_time;       /* It comes from a PUT, whose reply has no Last-Modified. */

    pthread_mutex_t lock;
    struct extents parts; /* Ranges alone; some may have been evicted since. */
    size_t parts_when_pruned;
};

struct version *version_new(uint64_t size, const struct params *headers, uint64_t sent_at,
                            struct err *err);

static inline struct version *version_retain(struct version *version) {
    return version ? (struct version *)shared_retain(&version->shared) : NULL;
}

static inline void version_release(struct version *version) {
    shared_release(version ? &version->shared : NULL);
}

bool versions_equal(const struct version *a, const struct version *b);

/* `name` starts with KEY_VERSION. Both return a new reference. */
struct version *version_get(struct cache *cache, struct bytes name);

/* Records that `seen` was current at `sent_at`. Returns the cache's equal of it, if there is one,
 * so that the parts stay together. Call it under the flights' lock: it reads the cache and then
 * writes it, and nobody may do so in between. */
struct version *version_learn(struct cache *cache, struct bytes name, struct version *seen,
                              uint64_t sent_at);

/* A listing that was sent then named it. */
void version_renew(struct version *version, uint64_t sent_at);

bool version_is_whole(struct version *version, struct cache *cache); /* All of it is cached. */

void version_put_part(struct version *version, struct cache *cache, const struct extent *part,
                      enum retention retention);

/* Adds the cached parts that meet `range` to `have`. False when memory runs out. */
bool version_get_parts(struct version *version, struct cache *cache, struct range range,
                       struct extents *have);

/* The cache key of a part, or of what was decoded from it. */
struct part_key {
    uint8_t space;
    uint8_t variant[7];
    uint64_t serial;
    struct range range;
};

static inline struct part_key part_key(const struct version *version, enum key_space space,
                                       uint8_t variant, struct range range) {
    return (struct part_key){(uint8_t)space, {variant}, version->serial, range};
}
