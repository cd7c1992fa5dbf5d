/* A limit on memory, shared by threads. Taking from it succeeds or fails at once, never waits.
 * A NULL budget has no limit. */
#pragma once

#include <stdatomic.h>

#include "base/err.h"

struct budget {
    _Atomic uint64_t used;
    uint64_t limit;
};

/* Takes `size` whatever the limit says: for memory that exists already. */
static inline void budget_force(struct budget *budget, uint64_t size) {
    if (budget)
        atomic_fetch_add_explicit(&budget->used, size, memory_order_relaxed);
}

static inline void budget_give(struct budget *budget, uint64_t size) {
    if (budget)
        atomic_fetch_sub_explicit(&budget->used, size, memory_order_relaxed);
}

static inline bool budget_take(struct budget *budget, uint64_t size) {
    if (!budget)
        return true;
    uint64_t used = atomic_load_explicit(&budget->used, memory_order_relaxed);
    do {
        if (used > budget->limit || size > budget->limit - used)
            return false;
    } while (!atomic_compare_exchange_weak_explicit(&budget->used, &used, used + size,
                                                    memory_order_relaxed, memory_order_relaxed));
    return true;
}

#define err_over_budget(err)                                                                       \
    err_set((err), ERR_MEMORY, "out of memory for requests: retry, or raise --memory-limit")
