/* A bounded table of shared values, for any thread.
 *
 * A hit takes only its shard's lock. Eviction is S3-FIFO over the whole cache: a new value waits
 * in a small queue and enters the main one only if it is asked for again, so a long scan passes
 * through without flushing what is hot. While the cache holds a value, its budget is relieved. */
#pragma once

#include "base/shared.h"

struct cache;

enum retention {
    RETAIN_IF_REUSED, /* Data. */
    RETAIN_EAGERLY,   /* Indexes: straight into the main queue. */
};

struct cache_stats {
    uint64_t bytes, items, hits, misses, evictions;
};

struct cache *cache_new(uint64_t limit, struct err *err);
void cache_free(struct cache *cache); /* Accepts NULL. */

struct shared *cache_get(struct cache *cache, struct bytes key); /* A new reference, or NULL. */
bool cache_has(struct cache *cache, struct bytes key);           /* Does not count as a use. */

/* Adds or replaces, taking a reference of its own. A value that is too large, or that finds no
 * memory, is left out, and the old one goes all the same. */
void cache_put(struct cache *cache, struct bytes key, struct shared *value,
               enum retention retention);

void cache_remove(struct cache *cache, struct bytes key);

struct cache_stats cache_stats(struct cache *cache);
