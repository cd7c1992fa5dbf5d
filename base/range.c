#include "base/range.h"

/* The longer of two with one start goes first, so that it is not cut in two. */
static int by_start(const void *left, const void *right) {
    const struct range *a = left, *b = right;
    return a->start != b->start ? compare_u64(a->start, b->start) : compare_u64(b->end, a->end);
}

void ranges_normalize(struct ranges *ranges) {
    array_sort(ranges, by_start);
    size_t kept = 0;
    uint64_t covered = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        struct range fresh = range_overlap(ranges->items[i], (struct range){covered, UINT64_MAX});
        if (range_size(fresh) > 0) {
            ranges->items[kept++] = fresh;
            covered = fresh.end;
        }
    }
    ranges->count = kept;
}

uint64_t ranges_size(const struct ranges *ranges) {
    return ranges_size_within(ranges, (struct range){0, UINT64_MAX});
}

size_t ranges_search(const struct ranges *ranges, uint64_t offset) {
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t ranges_size_within(const struct ranges *ranges, struct range window) {
    uint64_t size = 0;
    for (size_t i = ranges_search(ranges, window.start);
         i < ranges->count && ranges->items[i].start < window.end; i++)
        size += range_size(range_overlap(ranges->items[i], window));
    return size;
}

bool ranges_subtract(struct ranges *ranges, const struct ranges *holes) {
    if (ranges->count == 0 || holes->count == 0)
        return true;
    /* Each hole splits at most one range. */
    struct ranges left = {.capacity = ranges->count + holes->count};
    left.items = reallocarray(NULL, left.capacity, sizeof *left.items);
    if (!left.items)
        return false;
    for (size_t i = 0; i < ranges->count; i++) {
        struct range rest = ranges->items[i];
        for (size_t h = ranges_search(holes, rest.start);
             h < holes->count && holes->items[h].start < rest.end; h++) {
            if (holes->items[h].start > rest.start)
                left.items[left.count++] = (struct range){rest.start, holes->items[h].start};
            rest.start = min_u64(holes->items[h].end, rest.end);
        }
        if (range_size(rest) > 0)
            left.items[left.count++] = rest;
    }
    array_free(ranges);
    *ranges = left;
    return true;
}

void ranges_write(struct text *out, const struct ranges *ranges) {
    text_putc(out, '[');
    for (size_t i = 0; i < ranges->count; i++) {
        text_put(out, i ? BYTES(",[") : BYTES("["));
        text_u64(out, ranges->items[i].start);
        text_putc(out, ',');
        text_u64(out, range_size(ranges->items[i]));
        text_putc(out, ']');
    }
    text_putc(out, ']');
}
