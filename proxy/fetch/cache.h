/* A bounded table of shared values, for any thread.
 *
 * A hit takes only its shard's lock. Eviction is S3-FIFO: a new value waits in a small queue and
 * enters the main one only if it is asked for again, so a long scan passes through without flushing
 * what is hot. Engines read each data file several times in a row, which would defeat that. So data
 * files have queues of their own, and take no more than a quarter of the cache from the rest.
 * While the cache holds a value, its budget is relieved. */
#pragma once

#include "base/shared.h"
#include "base/text.h"
#include "base/tree.h"

struct cache;

enum retention {
    RETAIN_IF_REUSED, /* The blocks of an index. */
    RETAIN_EAGERLY,   /* What leads to those: straight into the main queue. */
    RETAIN_AS_DATA,   /* Anything of a data file. */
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

/* The same, and cache_next() will find it. */
void cache_put_in_order(struct cache *cache, struct bytes key, struct shared *value,
                        enum retention retention);

/* Moves `*key` on to the next key that was put in order and shares its first `fixed` bytes. Returns
 * a new reference, or NULL at the end or when memory runs out. It does not count as a use. */
struct shared *cache_next(struct cache *cache, enum tree_step step, size_t fixed, struct text *key);

void cache_remove(struct cache *cache, struct bytes key);

struct cache_stats cache_stats(struct cache *cache);
