/* Uses are numbered from 1. Only an item's latest use has a size, so its distance is the sum of
 * the sizes from that use on, which a Fenwick tree gives in logarithmic time. */
#include "audit/reuse.h"

#include <stdlib.h>
#include <string.h>

#include "base/util.h"

struct use {
    uint64_t hash;
    uint64_t size; /* 0 once the item has been used again. */
};

struct reuse {
    uint32_t capacity, count; /* Of uses. */
    struct use *uses;
    uint64_t *sums;   /* The Fenwick tree over their sizes. */
    uint32_t *latest; /* Open addressing, twice the capacity: from a hash to a use, or 0. */
    uint64_t bytes, most_bytes;
    bool has_forgotten;
};

struct reuse *reuse_new(uint32_t items) {
    struct reuse *reuse = calloc(1, sizeof *reuse);
    if (!reuse)
        return NULL;
    reuse->capacity = 2 * items;
    reuse->uses = calloc(reuse->capacity + 1, sizeof *reuse->uses);
    reuse->sums = calloc(reuse->capacity + 1, sizeof *reuse->sums);
    reuse->latest = calloc(reuse->capacity, 2 * sizeof *reuse->latest);
    if (reuse->uses && reuse->sums && reuse->latest)
        return reuse;
    reuse_free(reuse);
    return NULL;
}

void reuse_free(struct reuse *reuse) {
    if (!reuse)
        return;
    free(reuse->uses);
    free(reuse->sums);
    free(reuse->latest);
    free(reuse);
}

static uint32_t *find_slot(const struct reuse *reuse, uint64_t hash) {
    size_t mask = 2 * (size_t)reuse->capacity - 1, at = hash & mask;
    while (reuse->latest[at] && reuse->uses[reuse->latest[at]].hash != hash)
        at = (at + 1) & mask;
    return &reuse->latest[at];
}

static void resize_use(struct reuse *reuse, uint32_t use, uint64_t size) {
    uint64_t change = size - reuse->uses[use].size; /* Wraps to subtract. */
    reuse->uses[use].size = size;
    reuse->bytes += change;
    for (; use <= reuse->capacity; use += use & -use)
        reuse->sums[use] += change;
}

static uint64_t bytes_before(const struct reuse *reuse, uint32_t use) {
    uint64_t sum = 0;
    for (use--; use > 0; use &= use - 1)
        sum += reuse->sums[use];
    return sum;
}

static void append_use(struct reuse *reuse, uint32_t *slot, struct use use) {
    *slot = ++reuse->count;
    reuse->uses[*slot] = (struct use){.hash = use.hash};
    resize_use(reuse, *slot, use.size);
}

/* Numbers the latest uses afresh, keeping at most half the capacity. */
static void compact(struct reuse *reuse) {
    uint32_t end = reuse->count, live = 0;
    for (uint32_t use = 1; use <= end; use++)
        live += reuse->uses[use].size > 0;
    memset(reuse->sums, 0, (reuse->capacity + 1) * sizeof *reuse->sums);
    memset(reuse->latest, 0, 2 * sizeof *reuse->latest * reuse->capacity);
    reuse->count = 0;
    reuse->bytes = 0;
    for (uint32_t at = 1; at <= end; at++) {
        struct use use = reuse->uses[at];
        if (use.size == 0)
            continue;
        if (live-- > reuse->capacity / 2)
            reuse->has_forgotten = true;
        else
            append_use(reuse, find_slot(reuse, use.hash), use);
    }
}

uint64_t reuse_touch(struct reuse *reuse, uint64_t hash, uint64_t size) {
    if (reuse->count == reuse->capacity)
        compact(reuse);
    uint32_t *slot = find_slot(reuse, hash);
    uint64_t distance = REUSE_NEVER;
    if (*slot) {
        distance = reuse->bytes - bytes_before(reuse, *slot);
        resize_use(reuse, *slot, 0);
    }
    append_use(reuse, slot, (struct use){hash, size});
    reuse->most_bytes = max_u64(reuse->most_bytes, reuse->bytes);
    return distance;
}

uint64_t reuse_working_set(const struct reuse *reuse) {
    return reuse->most_bytes;
}

bool reuse_has_forgotten(const struct reuse *reuse) {
    return reuse->has_forgotten;
}
