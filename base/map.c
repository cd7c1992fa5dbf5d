#include "base/map.h"

#include <stdlib.h>

#include <xxhash.h>

uint64_t map_hash(struct bytes key) {
    /* Address randomisation makes this a per-process seed that needs no setting up. */
    static const char seed = 0;
    return XXH3_64bits_withSeed(key.ptr, key.len, (uintptr_t)&seed);
}

/* Linear probing: the slot that holds `key`, or the free one where it belongs. */
static struct map_slot *probe(const struct map *map, uint64_t hash, struct bytes key) {
    size_t mask = map->capacity - 1;
    for (size_t i = hash & mask;; i = (i + 1) & mask) {
        struct map_slot *slot = &map->slots[i];
        if (!slot->value || (slot->hash == hash && bytes_equal(slot->key, key)))
            return slot;
    }
}

void *map_get(const struct map *map, struct bytes key) {
    return map->count ? probe(map, map_hash(key), key)->value : NULL;
}

static bool grow(struct map *map) {
    struct map grown = {.capacity = map->capacity ? 2 * map->capacity : 8, .count = map->count};
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].value)
            *probe(&grown, map->slots[i].hash, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = grown;
    return true;
}

bool map_put(struct map *map, struct bytes key, void *value) {
    if (map->count >= map->capacity - map->capacity / 4 && !grow(map))
        return false;
    uint64_t hash = map_hash(key);
    struct map_slot *slot = probe(map, hash, key);
    map->count += !slot->value;
    *slot = (struct map_slot){hash, key, value};
    return true;
}

void *map_remove(struct map *map, struct bytes key) {
    struct map_slot *found = map->count ? probe(map, map_hash(key), key) : NULL;
    if (!found || !found->value)
        return NULL;
    void *value = found->value;

    /* Move later members of the run into the hole, so that no probe stops short of them. */
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(found - map->slots);
    for (size_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
        size_t displacement = (i - map->slots[i].hash) & mask;
        if (displacement >= ((i - hole) & mask)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    }
    map->slots[hole].value = NULL;
    map->count--;
    return value;
}

void *map_next(const struct map *map, size_t *position) {
    while (*position < map->capacity) {
        void *value = map->slots[(*position)++].value;
        if (value)
            return value;
    }
    return NULL;
}

void map_free(struct map *map) {
    free(map->slots);
    *map = (struct map){0};
}
