#include "proxy/fetch/cache.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>

#include "base/list.h"
#include "base/map.h"

enum {
    SHARD_BITS = 5,
    GHOSTS = 4096,
    MOST_CREDIT = 3,
    ITEM_OVERHEAD = 128, /* Its map slot, malloc's headers, and its place in a version. */
};

struct queue {
    struct link items; /* Oldest first. */
    uint64_t bytes;
};

struct item {
    struct link link;
    struct queue *queue;
    struct shared *value;
    uint64_t hash;
    uint64_t cost;
    atomic_uint credit; /* How many more times eviction passes it over. */
    size_t key_len;
    uint8_t key[];
};

struct shard {
    alignas(64) pthread_mutex_t lock;
    struct map items;
    uint64_t hits, misses;
};

/* Remembers a value that left the small queue unused, in case it comes back soon. */
struct ghost {
    uint64_t hash;
    uint64_t dropped_at; /* In bytes dropped so far. */
};

struct cache {
    struct shard shards[1 << SHARD_BITS];
    uint64_t limit;

    pthread_mutex_t lock; /* Taken before a shard's. */
    struct queue small, main;
    uint64_t items, evictions, bytes_dropped;
    struct ghost ghosts[GHOSTS];
};

static struct shard *shard_of(struct cache *cache, uint64_t hash) {
    return &cache->shards[hash >> (64 - SHARD_BITS)]; /* The map uses the low bits. */
}

static struct item *item_of(struct link *link) {
    return CONTAINER_OF(link, struct item, link);
}

struct cache *cache_new(uint64_t limit, struct err *err) {
    struct cache *cache = aligned_alloc(alignof(struct cache), sizeof *cache);
    if (!cache) {
        (void)err_no_memory(err);
        return NULL;
    }
    memset(cache, 0, sizeof *cache);
    cache->limit = limit;
    pthread_mutex_init(&cache->lock, NULL);
    list_init(&cache->small.items);
    list_init(&cache->main.items);
    for (size_t i = 0; i < COUNT_OF(cache->shards); i++)
        pthread_mutex_init(&cache->shards[i].lock, NULL);
    return cache;
}

static void free_items(struct link *items) {
    for (struct link *link; (link = list_pop(items));) {
        struct shared *value = item_of(link)->value;
        budget_force(value->budget, value->cost);
        shared_release(value);
        free(item_of(link));
    }
}

void cache_free(struct cache *cache) {
    if (!cache)
        return;
    free_items(&cache->small.items);
    free_items(&cache->main.items);
    for (size_t i = 0; i < COUNT_OF(cache->shards); i++) {
        map_free(&cache->shards[i].items);
        pthread_mutex_destroy(&cache->shards[i].lock);
    }
    pthread_mutex_destroy(&cache->lock);
    free(cache);
}

static unsigned credit_of(struct item *item) {
    return atomic_load_explicit(&item->credit, memory_order_relaxed);
}

static void set_credit(struct item *item, unsigned credit) {
    atomic_store_explicit(&item->credit, credit, memory_order_relaxed);
}

struct shared *cache_get(struct cache *cache, struct bytes key) {
    struct shard *shard = shard_of(cache, map_hash(key));
    pthread_mutex_lock(&shard->lock);
    struct item *item = map_get(&shard->items, key);
    if (item && credit_of(item) < MOST_CREDIT)
        set_credit(item, credit_of(item) + 1);
    struct shared *value = item ? shared_retain(item->value) : NULL;
    shard->hits += item != NULL;
    shard->misses += item == NULL;
    pthread_mutex_unlock(&shard->lock);
    return value;
}

bool cache_has(struct cache *cache, struct bytes key) {
    struct shard *shard = shard_of(cache, map_hash(key));
    pthread_mutex_lock(&shard->lock);
    bool has = map_get(&shard->items, key) != NULL;
    pthread_mutex_unlock(&shard->lock);
    return has;
}

static void move_to(struct item *item, struct queue *queue) {
    if (item->queue) {
        link_remove(&item->link);
        item->queue->bytes -= item->cost;
    }
    item->queue = queue;
    if (queue) {
        list_append(&queue->items, &item->link);
        queue->bytes += item->cost;
    }
}

/* Takes a key out of its shard and queue. The caller frees `dropped` once it holds no lock. */
static void drop(struct cache *cache, struct bytes key, struct link *dropped) {
    struct shard *shard = shard_of(cache, map_hash(key));
    pthread_mutex_lock(&shard->lock);
    struct item *item = map_remove(&shard->items, key);
    pthread_mutex_unlock(&shard->lock);
    if (item) {
        move_to(item, NULL);
        list_append(dropped, &item->link);
        cache->items--;
    }
}

/* Looks at the oldest item of one queue, and drops it or gives it another round. */
static void age_oldest(struct cache *cache, struct link *dropped) {
    bool from_small = cache->small.bytes > cache->limit / 4 || list_is_empty(&cache->main.items);
    struct item *item = item_of(from_small ? cache->small.items.next : cache->main.items.next);
    unsigned credit = credit_of(item);
    if (credit > 0) {
        set_credit(item, credit - 1);
        move_to(item, &cache->main);
        return;
    }
    if (from_small) {
        cache->bytes_dropped += item->cost;
        cache->ghosts[item->hash % GHOSTS] = (struct ghost){item->hash, cache->bytes_dropped};
    }
    cache->evictions++;
    drop(cache, bytes_of(item->key, item->key_len), dropped);
}

static bool was_dropped_lately(const struct cache *cache, uint64_t hash) {
    const struct ghost *ghost = &cache->ghosts[hash % GHOSTS];
    return ghost->hash == hash && cache->bytes_dropped - ghost->dropped_at < cache->limit / 2;
}

static bool insert(struct cache *cache, struct item *item, enum retention retention,
                   struct link *dropped) {
    while (cache->small.bytes + cache->main.bytes + item->cost > cache->limit)
        age_oldest(cache, dropped);

    struct shard *shard = shard_of(cache, item->hash);
    set_credit(item, retention == RETAIN_EAGERLY);
    pthread_mutex_lock(&shard->lock);
    bool ok = map_put(&shard->items, bytes_of(item->key, item->key_len), item);
    pthread_mutex_unlock(&shard->lock);
    if (!ok)
        return false;
    bool is_proven = retention == RETAIN_EAGERLY || was_dropped_lately(cache, item->hash);
    move_to(item, is_proven ? &cache->main : &cache->small);
    cache->items++;
    budget_give(item->value->budget, item->value->cost);
    shared_retain(item->value);
    return true;
}

static struct item *item_new(const struct cache *cache, struct bytes key, struct shared *value) {
    uint64_t cost = value->cost + sizeof(struct item) + key.len + ITEM_OVERHEAD;
    struct item *item = cost <= cache->limit / 2 ? malloc(sizeof *item + key.len) : NULL;
    if (item) {
        *item =
            (struct item){.value = value, .hash = map_hash(key), .cost = cost, .key_len = key.len};
        memcpy(item->key, key.ptr, key.len);
    }
    return item;
}

/* With a NULL item it only removes. */
static void replace(struct cache *cache, struct bytes key, struct item *item,
                    enum retention retention) {
    struct link dropped;
    list_init(&dropped);
    pthread_mutex_lock(&cache->lock);
    drop(cache, key, &dropped);
    if (item && !insert(cache, item, retention, &dropped))
        free(item);
    pthread_mutex_unlock(&cache->lock);
    free_items(&dropped);
}

void cache_put(struct cache *cache, struct bytes key, struct shared *value,
               enum retention retention) {
    replace(cache, key, item_new(cache, key, value), retention);
}

void cache_remove(struct cache *cache, struct bytes key) {
    replace(cache, key, NULL, RETAIN_IF_REUSED);
}

struct cache_stats cache_stats(struct cache *cache) {
    pthread_mutex_lock(&cache->lock);
    struct cache_stats stats = {.bytes = cache->small.bytes + cache->main.bytes,
                                .items = cache->items,
                                .evictions = cache->evictions};
    pthread_mutex_unlock(&cache->lock);
    for (size_t i = 0; i < COUNT_OF(cache->shards); i++) {
        struct shard *shard = &cache->shards[i];
        pthread_mutex_lock(&shard->lock);
        stats.hits += shard->hits;
        stats.misses += shard->misses;
        pthread_mutex_unlock(&shard->lock);
    }
    return stats;
}
