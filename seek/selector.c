#include "seek/selector.h"

#include "base/arena_array.h"

bool selector_add_key(struct selector *selector, struct bytes key, struct err *err) {
    return arena_push(&selector->arena, &selector->keys, key) || arena_ok(&selector->arena, err);
}

bool selector_add_range(struct selector *selector, struct key_range range, struct err *err) {
    if (!range.endless && bytes_compare(range.from, range.to) >= 0)
        return true;
    return arena_push(&selector->arena, &selector->ranges, range) ||
           arena_ok(&selector->arena, err);
}

bool selector_add_prefix(struct selector *selector, struct bytes prefix, struct err *err) {
    /* The range ends where the last byte that can grow has grown by one. */
    size_t len = prefix.len;
    while (len > 0 && prefix.ptr[len - 1] == 0xff)
        len--;
    struct key_range range = {.from = prefix, .endless = len == 0};
    if (!range.endless) {
        uint8_t *to = (uint8_t *)arena_string(&selector->arena, bytes_head(prefix, len));
        if (!to)
            return arena_ok(&selector->arena, err);
        to[len - 1]++;
        range.to = bytes_of(to, len);
    }
    return selector_add_range(selector, range, err);
}

static int compare_ranges(const void *a, const void *b) {
    return bytes_compare(((const struct key_range *)a)->from, ((const struct key_range *)b)->from);
}

static bool keys_ascend(const struct selector *selector) {
    for (size_t i = 1; i < selector->keys.count; i++)
        if (bytes_compare(selector->keys.items[i - 1], selector->keys.items[i]) >= 0)
            return false;
    return true;
}

static void seal_keys(struct selector *selector) {
    /* Hudi's readers sort their keys, and qsort() is hardly faster for it. */
    if (keys_ascend(selector))
        return;
    array_sort(&selector->keys, bytes_order);
    struct bytes *keys = selector->keys.items;
    size_t kept = 0;
    for (size_t i = 0; i < selector->keys.count; i++)
        if (kept == 0 || !bytes_equal(keys[kept - 1], keys[i]))
            keys[kept++] = keys[i];
    selector->keys.count = kept;
}

static bool ends_before(const struct key_range *range, struct bytes key) {
    return !range->endless && bytes_compare(range->to, key) <= 0;
}

static void seal_ranges(struct selector *selector) {
    array_sort(&selector->ranges, compare_ranges);
    struct key_range *ranges = selector->ranges.items;
    size_t kept = 0;
    for (size_t i = 0; i < selector->ranges.count; i++) {
        struct key_range next = ranges[i];
        if (kept == 0 || ends_before(&ranges[kept - 1], next.from)) {
            ranges[kept++] = next;
        } else if (next.endless || ends_before(&ranges[kept - 1], next.to)) {
            next.from = ranges[kept - 1].from;
            ranges[kept - 1] = next;
        }
    }
    selector->ranges.count = kept;
}

void selector_seal(struct selector *selector) {
    if (selector->keys.count > 0)
        selector->first_key = selector->keys.items[0];
    seal_keys(selector);
    seal_ranges(selector);
}

void selector_free(struct selector *selector) {
    arena_free(&selector->arena);
    *selector = selector_empty(selector->arena.budget);
}

const struct selector *selector_everything(void) {
    static struct key_range all = {.endless = true};
    static const struct selector everything = {.ranges = {&all, 1, 1}};
    return &everything;
}

static bool key_is_passed(const struct selector *selector, size_t index, struct bytes key) {
    return bytes_compare(selector->keys.items[index], key) < 0;
}

static bool range_is_passed(const struct selector *selector, size_t index, struct bytes key) {
    return ends_before(&selector->ranges.items[index], key);
}

/* The first index in [low, count) that `key` has not passed. It is usually at or near `low`, so
 * the stride doubles from there before it halves. */
static inline size_t skip_passed(const struct selector *selector, size_t low, size_t count,
                                 bool (*is_passed)(const struct selector *, size_t, struct bytes),
                                 struct bytes key) {
    size_t high = low;
    for (size_t stride = 1; high < count && is_passed(selector, high, key); stride *= 2) {
        low = high + 1;
        high = min_u64(high + stride, count);
    }
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (is_passed(selector, middle, key))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

enum selected selector_step(const struct selector *selector, struct selector_walk *walk,
                            struct bytes key, struct bytes *next) {
    walk->key = skip_passed(selector, walk->key, selector->keys.count, key_is_passed, key);
    bool has_key = walk->key < selector->keys.count;
    walk->on_key = has_key && bytes_equal(selector->keys.items[walk->key], key);
    if (walk->on_key)
        return SELECTED_HERE;
    if (has_key)
        *next = selector->keys.items[walk->key];

    walk->range = skip_passed(selector, walk->range, selector->ranges.count, range_is_passed, key);
    if (walk->range == selector->ranges.count)
        return has_key ? SELECTED_LATER : SELECTED_NEVER;
    struct bytes from = selector->ranges.items[walk->range].from;
    if (bytes_compare(from, key) <= 0)
        return SELECTED_HERE;
    if (!has_key || bytes_compare(from, *next) < 0)
        *next = from;
    return SELECTED_LATER;
}

bool selector_matches(const struct selector *selector, struct bytes key) {
    struct selector_walk walk = {0};
    struct bytes next;
    return selector_step(selector, &walk, key, &next) == SELECTED_HERE;
}

bool selector_spans(const struct selector *selector, struct bytes low, struct bytes high) {
    struct selector_walk walk = {0};
    struct bytes next;
    return selector_step(selector, &walk, low, &next) == SELECTED_HERE && !walk.on_key &&
           !range_is_passed(selector, walk.range, high) &&
           (walk.key == selector->keys.count ||
            bytes_compare(selector->keys.items[walk.key], high) > 0);
}

size_t selector_find_key_after(const struct selector *selector, size_t earlier, struct bytes key) {
    size_t count = selector->keys.count;
    size_t low = earlier < count && key_is_passed(selector, earlier, key) ? earlier + 1 : 0;
    size_t at = skip_passed(selector, low, count, key_is_passed, key);
    return at < count && bytes_equal(selector->keys.items[at], key) ? at : NOT_A_KEY;
}

size_t selector_find_key(const struct selector *selector, struct bytes key) {
    return selector_find_key_after(selector, NOT_A_KEY, key);
}
