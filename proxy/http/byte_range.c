#include "proxy/http/byte_range.h"

#include <inttypes.h>
#include <stdio.h>

static bool parse_element(struct bytes element, struct byte_range *out) {
    if (bytes_find(element, BYTES("-")) == BYTES_NOT_FOUND)
        return false;
    struct bytes first_digits = bytes_split(&element, '-');
    uint64_t first = 0, last = UINT64_MAX;
    if (first_digits.len == 0) {
        *out = (struct byte_range){.from_end = true};
        return bytes_to_u64(element, &out->range.end);
    }
    if (!bytes_to_u64(first_digits, &first) || (element.len && !bytes_to_u64(element, &last)) ||
        last < first)
        return false;
    /* No object is that large, and origins read offsets as signed numbers. */
    first = min_u64(first, INT64_MAX - 1);
    *out = (struct byte_range){.range = {first, last < INT64_MAX ? last + 1 : UINT64_MAX}};
    return true;
}

bool byte_ranges_parse(const char *header, struct arena *arena, struct byte_ranges *out,
                       struct err *err) {
    *out = (struct byte_ranges){0};
    struct bytes rest = bytes_trim(bytes_str(header));
    if (!bytes_strip(&rest, BYTES("bytes=")))
        return true;
    size_t elements = 1;
    for (size_t i = 0; i < rest.len; i++)
        elements += rest.ptr[i] == ',';
    if (elements > MAX_RANGES)
        return err_set(err, ERR_LIMIT, "the Range header has %zu ranges, over the limit of 1,000",
                       elements);
    out->items = arena_alloc(arena, elements, sizeof *out->items);
    if (!out->items)
        return arena_ok(arena, err);
    while (rest.len) {
        struct bytes element = bytes_trim(bytes_split(&rest, ','));
        if (element.len && !parse_element(element, &out->items[out->count++])) {
            out->count = 0;
            break;
        }
    }
    return true;
}

struct range byte_range_resolve(struct byte_range asked, uint64_t size) {
    if (asked.from_end)
        return (struct range){size - min_u64(range_size(asked.range), size), size};
    return (struct range){min_u64(asked.range.start, size), min_u64(asked.range.end, size)};
}

struct range_text format_range(struct byte_range asked) {
    struct range_text out;
    if (asked.from_end)
        snprintf(out.text, sizeof out.text, "bytes=-%" PRIu64, range_size(asked.range));
    else
        snprintf(out.text, sizeof out.text, "bytes=%" PRIu64 "-%" PRIu64, asked.range.start,
                 min_u64(asked.range.end - 1, INT64_MAX));
    return out;
}

struct range_text format_content_range(struct range range, uint64_t size) {
    struct range_text out;
    if (range_size(range) == 0)
        snprintf(out.text, sizeof out.text, "bytes */%" PRIu64, size);
    else
        snprintf(out.text, sizeof out.text, "bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64, range.start,
                 range.end - 1, size);
    return out;
}

bool parse_content_range(const char *header, struct range *range, uint64_t *size) {
    struct bytes rest = bytes_str(header);
    uint64_t last;
    if (!bytes_strip(&rest, BYTES("bytes ")) ||
        !bytes_to_u64(bytes_split(&rest, '-'), &range->start) ||
        !bytes_to_u64(bytes_split(&rest, '/'), &last) || !bytes_to_u64(rest, size))
        return false;
    range->end = last + 1;
    return range->start <= last && last < *size && *size <= INT64_MAX;
}
