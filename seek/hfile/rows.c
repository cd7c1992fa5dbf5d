#include "seek/hfile/rows.h"

#include <assert.h>

#include "base/pages.h"
#include "seek/hfile/java_order.h"

bool rows_inflate(struct rows *rows, struct shared *owner, enum codec codec,
                  const struct envelope *envelope, struct err *err) {
    if (!shared_charge(owner, envelope->plain_size, err))
        return false;
    rows->payload = bulk_alloc(envelope->plain_size);
    if (!rows->payload)
        return err_no_memory(err);
    rows->payload_size = envelope->plain_size;
    return codec_decode(codec, envelope->payload, rows->payload, rows->payload_size, err);
}

bool rows_reserve(struct rows *rows, struct shared *owner, size_t count, bool children,
                  struct err *err) {
    assert(!rows->children);
    if (count == 0)
        return true;
    size_t row_cost = sizeof *rows->items + (children ? sizeof *rows->children : 0);
    if (!shared_charge(owner, count * row_cost, err))
        return false;
    struct row_entry *grown = reallocarray(rows->items, rows->capacity + count, sizeof *grown);
    if (!grown)
        return err_no_memory(err);
    rows->items = grown;
    rows->capacity += count;
    if (children)
        rows->children = calloc(rows->capacity, sizeof *rows->children);
    return !children || rows->children || err_no_memory(err);
}

void rows_free(struct rows *rows) {
    bulk_free(rows->payload, rows->payload_size);
    free(rows->items);
    free(rows->children);
}

static bool ascends_as_java(const struct rows *rows) {
    for (size_t i = 1; i < rows->count; i++)
        if (compare_as_java(row_at(rows, i - 1), row_at(rows, i)) > 0)
            return false;
    return true;
}

/* Padding with zeros keeps the order, though not every difference. */
static inline uint32_t head_of(struct bytes row, size_t common) {
    struct cursor c = cursor_over(bytes_skip(row, common));
    if (c.rest.len >= sizeof(uint32_t))
        return cursor_be32(&c);
    uint32_t head = 0;
    for (size_t i = 0; i < sizeof head; i++)
        head = head << 8 | cursor_u8(&c);
    return head;
}

/* One pass, since a block may be larger than the CPU's cache. False if the rows do not ascend. */
static bool fill_heads(struct rows *rows) {
    struct bytes previous = row_at(rows, 0);
    rows->common = common_prefix_length(previous, row_at(rows, rows->count - 1));
    for (size_t i = 0; i < rows->count; i++) {
        struct bytes row = row_at(rows, i);
        if (bytes_compare(previous, row) > 0)
            return false;
        rows->items[i].head = head_of(row, rows->common);
        previous = row;
    }
    return true;
}

void rows_seal(struct rows *rows) {
    rows->sorted = rows->count == 0 || fill_heads(rows);
    rows->sorted_as_java = !rows->sorted && ascends_as_java(rows);
}

static int compare_entries(const void *a, const void *b, void *payload) {
    struct row_entry pair[] = {*(const struct row_entry *)a, *(const struct row_entry *)b};
    const struct rows rows = {.payload = payload, .items = pair};
    int order = bytes_compare(row_at(&rows, 0), row_at(&rows, 1));
    return order ? order : compare_u64(pair[0].key_offset, pair[1].key_offset);
}

void rows_sort(struct rows *rows) {
    assert(!rows->children);
    if (rows->count > 1)
        qsort_r(rows->items, rows->count, sizeof *rows->items, compare_entries, rows->payload);
    rows_seal(rows);
}

size_t rows_search(const struct rows *rows, size_t low, struct bytes row) {
    assert(rows->sorted);
    size_t high = rows->count;
    if (low >= high)
        return high;
    int order =
        bytes_compare(bytes_head(row, rows->common), bytes_head(row_at(rows, 0), rows->common));
    if (order != 0)
        return order < 0 ? low : high;

    uint32_t head = head_of(row, rows->common);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        uint32_t other = rows->items[middle].head;
        if (other < head || (other == head && bytes_compare(row_at(rows, middle), row) < 0))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
