/* A hash table from bytes to pointers. Start it zeroed. It borrows its keys and values. */
#pragma once

#include "base/bytes.h"

struct map_slot {
    uint64_t hash;
    struct bytes key;
    void *value; /* NULL in a free slot. */
};

struct map {
    struct map_slot *slots;
    size_t capacity;
    size_t count;
};

/* Differs from run to run, so that nobody can choose keys that collide. Never store it. */
uint64_t map_hash(struct bytes key);

void *map_get(const struct map *map, struct bytes key); /* NULL if absent. */

/* Adds or replaces. `value` is not NULL. False when memory runs out. */
bool map_put(struct map *map, struct bytes key, void *value);

void *map_remove(struct map *map, struct bytes key); /* Returns the value, if any. */

/* The values in no particular order, then NULL. Start `*position` at 0. */
void *map_next(const struct map *map, size_t *position);

void map_free(struct map *map); /* Leaves it empty and usable. */
