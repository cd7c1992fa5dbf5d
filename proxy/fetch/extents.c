#include "proxy/fetch/extents.h"

#include <assert.h>

size_t extents_search(const struct extents *extents, uint64_t offset) {
    size_t low = 0, high = extents->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (extents->items[middle].range.end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void extents_remove(struct extents *extents, size_t index, size_t count) {
    if (count == 0)
        return;
    struct extent *first = extents->items + index;
    for (size_t i = 0; i < count; i++)
        slice_release(&first[i].slice);
    extents->count -= count;
    memmove(first, first + count, (extents->count - index) * sizeof *first);
}

void extents_free(struct extents *extents) {
    extents_remove(extents, 0, extents->count);
    array_free(extents);
}

bool extents_add(struct extents *extents, const struct extent *extent) {
    if (range_size(extent->range) == 0)
        return true;
    size_t at = extents_search(extents, extent->range.end - 1);
    if (at < extents->count && range_covers(extents->items[at].range, extent->range))
        return true;
    if (!array_reserve(extents, 1))
        return false;

    size_t end = extents_search(extents, extent->range.end);
    for (at = end; at > 0 && range_covers(extent->range, extents->items[at - 1].range);)
        at--;
    extents_remove(extents, at, end - at);
    struct extent *slot = extents->items + at;
    memmove(slot + 1, slot, (extents->count++ - at) * sizeof *slot);
    *slot = (struct extent){extent->range, slice_part(extent->slice, 0, SIZE_MAX)};
    return true;
}

bool extents_add_within(struct extents *to, const struct extents *from, struct range range) {
    for (size_t i = extents_search(from, range.start);
         i < from->count && from->items[i].range.start < range.end; i++)
        if (!extents_add(to, &from->items[i]))
            return false;
    return true;
}

bool extents_list_holes(const struct extents *extents, struct range range, struct ranges *holes) {
    for (size_t i = extents_search(extents, range.start);
         i < extents->count && extents->items[i].range.start < range.end; i++) {
        struct range held = extents->items[i].range;
        if (held.start > range.start && !array_push(holes, (struct range){range.start, held.start}))
            return false;
        range.start = min_u64(held.end, range.end);
    }
    return range_size(range) == 0 || array_push(holes, range);
}

struct slice extents_run(const struct extents *extents, struct range range) {
    const struct extent *best = NULL;
    for (size_t i = extents_search(extents, range.start);
         i < extents->count && extents->items[i].range.start <= range.start; i++)
        best = &extents->items[i];
    if (!best)
        return (struct slice){0};
    struct bytes from_start = bytes_skip(best->slice.bytes, range.start - best->range.start);
    return (struct slice){bytes_head(from_start, range_size(range)), best->slice.owner};
}

bool extents_take(const struct extents *extents, struct range range, struct budget *budget,
                  struct slice *out, struct err *err) {
    struct slice run = extents_run(extents, range);
    if (run.bytes.len == range_size(range)) {
        *out = slice_part(run, 0, SIZE_MAX);
        return true;
    }
    struct buf *joined = buf_new(range_size(range), budget, err);
    if (!joined)
        return false;
    for (uint64_t at = range.start; at < range.end; at += run.bytes.len) {
        run = extents_run(extents, (struct range){at, range.end});
        assert(run.bytes.len > 0);
        memcpy(joined->data + (at - range.start), run.bytes.ptr, run.bytes.len);
    }
    *out = slice_from(joined);
    return true;
}
