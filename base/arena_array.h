/* Growing arrays (see ARRAY_OF) that live in an arena: charged to its budget, and freed with it. */
#pragma once

#include "base/arena.h"
#include "base/array.h"

/* False when memory runs out. `array` is evaluated more than once. */
#define arena_push(arena, array, ...)                                                              \
    (((array)->count < (array)->capacity ||                                                        \
      arena_grow((arena), &(array)->items, &(array)->capacity, sizeof *(array)->items)) &&         \
     ((array)->items[(array)->count++] = (__VA_ARGS__), true))

/* Doubles a full array. */
static inline bool arena_grow(struct arena *arena, void *items_pointer, size_t *capacity,
                              size_t item_size) {
    size_t doubled = *capacity ? 2 * *capacity : 1;
    void *items, *grown = arena_alloc(arena, doubled, item_size);
    if (!grown)
        return false;
    memcpy(&items, items_pointer, sizeof items);
    if (*capacity)
        memcpy(grown, items, *capacity * item_size);
    memcpy(items_pointer, &grown, sizeof grown);
    *capacity = doubled;
    return true;
}
