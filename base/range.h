/* Half-open ranges of an object's bytes, and why they are read. */
#pragma once

#include "base/array.h"
#include "base/text.h"
#include "base/util.h"

struct range {
    uint64_t start;
    uint64_t end;
};

struct ranges {
    ARRAY_OF(struct range);
};

/* Decides which counter a read is charged to, and how eagerly it is cached. */
enum purpose {
    PURPOSE_DATA,  /* What was asked for: data blocks, or a client's ranges. */
    PURPOSE_INDEX, /* Needed to find it: tails, indexes, bloom filters, timelines. */
    PURPOSE_AHEAD, /* Expected to serve a later request. */
};

static inline uint64_t range_size(struct range r) {
    return r.end - r.start;
}

static inline bool range_covers(struct range outer, struct range inner) {
    return outer.start <= inner.start && inner.end <= outer.end;
}

/* What both hold; empty if they do not meet. */
static inline struct range range_overlap(struct range a, struct range b) {
    uint64_t start = max_u64(a.start, b.start);
    return (struct range){start, max_u64(start, min_u64(a.end, b.end))};
}

/* Sorts, drops empty ranges and trims overlaps, so that each byte is in one range.
 * Ranges that touch stay apart. The functions below take and give ranges in this form. */
void ranges_normalize(struct ranges *ranges);

uint64_t ranges_size(const struct ranges *ranges);

/* The index of the first range that ends after `offset`, or `count`. */
size_t ranges_search(const struct ranges *ranges, uint64_t offset);

/* How many bytes of `window` the ranges hold. */
uint64_t ranges_size_within(const struct ranges *ranges, struct range window);

/* Removes `holes` from `*ranges`. False when memory runs out. */
bool ranges_subtract(struct ranges *ranges, const struct ranges *holes);

/* As a JSON array of [offset,size] pairs. */
void ranges_write(struct text *out, const struct ranges *ranges);
