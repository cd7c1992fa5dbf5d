#include "base/names.h"

#include <stdio.h>

#include "base/escape.h"

bool names_add_copy(struct names *names, struct arena *arena, struct bytes name, struct err *err) {
    struct bytes copy = arena_bytes(arena, name);
    return arena_ok(arena, err) && names_add(names, arena, copy, err);
}

void names_sort(struct names *names) {
    array_sort(names, bytes_order);
    size_t kept = 0;
    for (size_t i = 0; i < names->count; i++)
        if (kept == 0 || !bytes_equal(names->items[kept - 1], names->items[i]))
            names->items[kept++] = names->items[i];
    names->count = kept;
}

size_t names_search(const struct names *names, struct bytes name) {
    size_t low = 0, high = names->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (bytes_compare(names->items[middle], name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool names_contain(const struct names *sorted, struct bytes name) {
    size_t at = names_search(sorted, name);
    return at < sorted->count && bytes_equal(sorted->items[at], name);
}

struct joined names_join(const struct names *names) {
    struct joined joined;
    struct text text = {0};
    for (size_t i = 0; i < names->count; i++) {
        size_t before = text.len;
        text_puts(&text, i ? ", " : "");
        text_printable(&text, names->items[i]);
        if (text.len + sizeof " and 1000000 more" > sizeof joined.text) {
            text.len = before;
            text_printf(&text, " and %zu more", names->count - i);
            break;
        }
    }
    snprintf(joined.text, sizeof joined.text, "%s", names->count ? text_str(&text) : "none");
    text_free(&text);
    return joined;
}
