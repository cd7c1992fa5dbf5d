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

struct queue_pair {
    struct queue small, main;
};

struct item {
    struct link link;
    struct tree_node in_order; /* Its key is empty unless it is in the tree. */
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
    struct queue_pair indexes, data;
    struct tree in_order;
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
    list_init(&cache->indexes.small.items);
    list_init(&cache->indexes.main.items);
    list_init(&cache->data.small.items);
    list_init(&cache->data.main.items);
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
    free_items(&cache->indexes.small.items);
    free_items(&cache->indexes.main.items);
    free_items(&cache->data.small.items);
    free_items(&cache->data.main.items);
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
        if (item->in_order.key.len)
            tree_remove(&cache->in_order, &item->in_order);
        list_append(dropped, &item->link);
        cache->items--;
    }
}

static uint64_t bytes_in(const struct queue_pair *queues) {
    return queues->small.bytes + queues->main.bytes;
}

/* Looks at the oldest item of one queue, and drops it or gives it another round. */
static void age_oldest(struct cache *cache, struct queue_pair *queues, struct link *dropped) {
    const struct queue_pair *others = queues == &cache->data ? &cache->indexes : &cache->data;
    uint64_t room = cache->limit - bytes_in(others);
    bool from_small = queues->small.bytes > room / 4 || list_is_empty(&queues->main.items);
    struct item *item = item_of(from_small ? queues->small.items.next : queues->main.items.next);
    unsigned credit = credit_of(item);
    if (credit > 0) {
        set_credit(item, credit - 1);
        move_to(item, &queues->main);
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

/* False if the item is data that could only fit at the cost of the indexes' share. */
static bool make_room(struct cache *cache, const struct item *item, bool is_data,
                      struct link *dropped) {
    uint64_t data_share = cache->limit / 4;
    if (is_data && item->cost > max_u64(data_share, cache->limit - bytes_in(&cache->indexes)))
        return false;
    while (bytes_in(&cache->indexes) + bytes_in(&cache->data) + item->cost > cache->limit) {
        bool data_gives = bytes_in(&cache->data) + (is_data ? item->cost : 0) > data_share;
        age_oldest(cache, data_gives ? &cache->data : &cache->indexes, dropped);
    }
    return true;
}

static bool insert(struct cache *cache, struct item *item, enum retention retention,
                   struct link *dropped) {
    struct queue_pair *queues = retention == RETAIN_AS_DATA ? &cache->data : &cache->indexes;
    if (!make_room(cache, item, retention == RETAIN_AS_DATA, dropped))
        return false;

    struct shard *shard = shard_of(cache, item->hash);
    set_credit(item, retention == RETAIN_EAGERLY);
    pthread_mutex_lock(&shard->lock);
    bool ok = map_put(&shard->items, bytes_of(item->key, item->key_len), item);
    pthread_mutex_unlock(&shard->lock);
    if (!ok)
        return false;
    bool is_proven = retention == RETAIN_EAGERLY || was_dropped_lately(cache, item->hash);
    move_to(item, is_proven ? &queues->main : &queues->small);
    if (item->in_order.key.len)
        tree_add(&cache->in_order, &item->in_order);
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

void cache_put_in_order(struct cache *cache, struct bytes key, struct shared *value,
                        enum retention retention) {
    struct item *item = item_new(cache, key, value);
    if (item)
        item->in_order.key = bytes_of(item->key, item->key_len);
    replace(cache, key, item, retention);
}

struct shared *cache_next(struct cache *cache, enum tree_step step, size_t fixed,
                          struct text *key) {
    struct shared *value = NULL;
    pthread_mutex_lock(&cache->lock);
    struct tree_node *node = tree_seek(&cache->in_order, step, text_bytes(key));
    if (node && bytes_starts_with(node->key, bytes_head(text_bytes(key), fixed))) {
        key->len = 0;
        text_put(key, node->key);
        if (!key->failed)
            value = shared_retain(CONTAINER_OF(node, struct item, in_order)->value);
    }
    pthread_mutex_unlock(&cache->lock);
    return value;
}

void cache_remove(struct cache *cache, struct bytes key) {
    replace(cache, key, NULL, RETAIN_IF_REUSED);
}

struct cache_stats cache_stats(struct cache *cache) {
    pthread_mutex_lock(&cache->lock);
    struct cache_stats stats = {.bytes = bytes_in(&cache->indexes) + bytes_in(&cache->data),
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
