/* Reuse distances: the bytes of the distinct items used since an item's last use, its own
 * included. A least-recently-used cache hits exactly when it is at least that large, so one pass
 * answers for every size. Memory is fixed: the least recent items are forgotten. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define REUSE_NEVER UINT64_MAX /* Not seen before, or forgotten. */

struct reuse;

/* Remembers at least `items` items, a power of two. NULL when memory runs out. */
struct reuse *reuse_new(uint32_t items);
void reuse_free(struct reuse *reuse); /* Accepts NULL. */

/* Records a use of the item with this hash, and returns its distance. `size` is positive. */
uint64_t reuse_touch(struct reuse *reuse, uint64_t hash, uint64_t size);

/* The bytes of all distinct items; a lower bound once any has been forgotten. */
uint64_t reuse_working_set(const struct reuse *reuse);
bool reuse_has_forgotten(const struct reuse *reuse);
