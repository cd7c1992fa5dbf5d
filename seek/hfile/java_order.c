#include "seek/hfile/java_order.h"

#include "seek/hfile/format.h"

/* Lead bytes of UTF-8: U+E000..U+FFFF start with the first two, all beyond with the rest. */
enum { LEAD_E000 = 0xee, LEAD_10000 = 0xf0, LEAD_LAST = 0xf4 };

static bool is_high_lead(uint8_t byte) {
    return byte >= LEAD_E000 && byte <= LEAD_LAST;
}

bool may_sort_differently_in_java(struct bytes key) {
    for (size_t i = 0; i < key.len; i++)
        if (is_high_lead(key.ptr[i]))
            return bytes_are_utf8(bytes_head(key, i));
    return false;
}

int compare_as_java(struct bytes a, struct bytes b) {
    size_t at = common_prefix_length(a, b);
    bool reversed = at < a.len && at < b.len && is_high_lead(a.ptr[at]) &&
                    is_high_lead(b.ptr[at]) && (a.ptr[at] < LEAD_10000) != (b.ptr[at] < LEAD_10000);
    return reversed ? bytes_compare(b, a) : bytes_compare(a, b);
}
