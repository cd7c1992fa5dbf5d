/* Shared values that keep their parts in an arena. */
#pragma once

#include <assert.h>

#include "base/arena.h"
#include "base/shared.h"

/* Moves what a finished arena took from the budget into the value's cost, where a cache can see
 * it. Both must have the same budget. The value's `finish` still frees the arena. */
static inline void shared_adopt_arena(struct shared *shared, struct arena *arena) {
    assert(shared->budget == arena->budget);
    shared->cost += arena->size;
    arena->budget = NULL;
}
