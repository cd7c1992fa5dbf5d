/* A limit on memory, shared by threads. Taking from it succeeds or fails at once, unless the thread
 * has a spender. A NULL budget has no limit. */
#pragma once

#include <stdatomic.h>

#include "base/err.h"

struct budget {
    _Atomic int64_t used; /* Signed, since the cache may briefly give back more than was taken. */
    uint64_t limit;
    atomic_uint sharers; /* How many large requests are under way. */
};

/* Decides in budget_take()'s place what one thread may take of one budget. It may make the thread
 * wait, so an event loop has none. */
struct spender {
    struct budget *budget;
    bool (*take)(struct spender *, uint64_t size);
};

extern _Thread_local struct spender *current_spender;

/* How large a batch or buffer should be whose size is a matter of choice: `usual`, or less while
 * large requests are competing for memory. */
uint64_t budget_portion(const struct budget *budget, uint64_t usual);

/* Takes `size` whatever the limit says: for memory that exists already. */
static inline void budget_force(struct budget *budget, uint64_t size) {
    if (budget)
        atomic_fetch_add_explicit(&budget->used, (int64_t)size, memory_order_relaxed);
}

static inline void budget_give(struct budget *budget, uint64_t size) {
    if (budget)
        atomic_fetch_sub_explicit(&budget->used, (int64_t)size, memory_order_relaxed);
}

static inline uint64_t budget_used(const struct budget *budget) {
    int64_t used = atomic_load_explicit(&budget->used, memory_order_relaxed);
    return used > 0 ? (uint64_t)used : 0;
}

static inline bool budget_take(struct budget *budget, uint64_t size) {
    if (!budget)
        return true;
    if (current_spender && current_spender->budget == budget)
        return current_spender->take(current_spender, size);
    if (size > min_u64(budget->limit, INT64_MAX / 2))
        return false;
    budget_force(budget, size);
    if (budget_used(budget) <= budget->limit)
        return true;
    budget_give(budget, size);
    return false;
}

#define err_over_budget(err)                                                                       \
    err_set((err), ERR_MEMORY, "out of memory for requests: retry, or raise --memory-limit")
