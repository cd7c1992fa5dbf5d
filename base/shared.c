#include "base/shared.h"

#include <assert.h>

#include "base/pages.h"

void *shared_new(size_t size, size_t zeroed, struct budget *budget, void (*finish)(struct shared *),
                 struct err *err) {
    assert(size >= sizeof(struct shared) && zeroed <= size);
    if (!budget_take(budget, size)) {
        (void)err_over_budget(err);
        return NULL;
    }
    struct shared *shared = bulk_alloc(size);
    if (!shared) {
        budget_give(budget, size);
        (void)err_no_memory(err);
        return NULL;
    }
    memset(shared, 0, zeroed);
    *shared = (struct shared){
        .references = 1, .size = size, .cost = size, .budget = budget, .finish = finish};
    return shared;
}

bool shared_charge(struct shared *shared, size_t size, struct err *err) {
    if (!budget_take(shared->budget, size))
        return err_over_budget(err);
    shared->cost += size;
    return true;
}

void shared_release(struct shared *shared) {
    if (!shared || atomic_fetch_sub_explicit(&shared->references, 1, memory_order_acq_rel) > 1)
        return;
    if (shared->finish)
        shared->finish(shared);
    budget_give(shared->budget, shared->cost);
    bulk_free(shared, shared->size);
}

struct buf *buf_new(size_t len, struct budget *budget, struct err *err) {
    size_t size = len <= SIZE_MAX - sizeof(struct buf) ? sizeof(struct buf) + len : SIZE_MAX;
    struct buf *buf = shared_new(size, 0, budget, NULL, err);
    if (buf)
        buf->len = len;
    return buf;
}
