#include "base/bytes.h"

#include <strings.h>

bool bytes_is_nocase(struct bytes b, const char *string) {
    return b.len == strlen(string) &&
           (b.len == 0 || strncasecmp((const char *)b.ptr, string, b.len) == 0);
}

bool bytes_strip(struct bytes *b, struct bytes prefix) {
    if (!bytes_starts_with(*b, prefix))
        return false;
    *b = bytes_skip(*b, prefix.len);
    return true;
}

static bool is_space(uint8_t c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

struct bytes bytes_trim_start(struct bytes b) {
    while (b.len && is_space(b.ptr[0]))
        b = bytes_skip(b, 1);
    return b;
}

struct bytes bytes_trim(struct bytes b) {
    b = bytes_trim_start(b);
    while (b.len && is_space(b.ptr[b.len - 1]))
        b.len--;
    return b;
}

struct bytes bytes_split(struct bytes *rest, uint8_t separator) {
    const uint8_t *at = rest->len ? memchr(rest->ptr, separator, rest->len) : NULL;
    struct bytes before = at ? bytes_head(*rest, (size_t)(at - rest->ptr)) : *rest;
    *rest = bytes_skip(*rest, before.len + 1);
    return before;
}

size_t bytes_find(struct bytes b, struct bytes needle) {
    if (needle.len == 0)
        return 0;
    const uint8_t *at = b.len ? memmem(b.ptr, b.len, needle.ptr, needle.len) : NULL;
    return at ? (size_t)(at - b.ptr) : BYTES_NOT_FOUND;
}

size_t bytes_find_last(struct bytes b, struct bytes needle) {
    size_t last = BYTES_NOT_FOUND;
    for (size_t from = 0; from <= b.len; from = last + 1) {
        size_t at = bytes_find(bytes_skip(b, from), needle);
        if (at == BYTES_NOT_FOUND)
            break;
        last = from + at;
    }
    return last;
}

bool bytes_to_u64(struct bytes digits, uint64_t *out) {
    uint64_t value = 0;
    for (size_t i = 0; i < digits.len; i++) {
        unsigned digit = (unsigned)digits.ptr[i] - '0';
        if (digit > 9 || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, digit, &value))
            return false;
    }
    *out = value;
    return digits.len > 0;
}

size_t utf8_sequence_length(struct bytes b) {
    if (b.len == 0)
        return 0;
    uint8_t lead = b.ptr[0];
    if (lead < 0x80)
        return 1;
    size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (lead < 0xc2 || lead > 0xf4 || b.len < length)
        return 0;
    /* The second byte's bounds rule out overlong forms, surrogates and values past U+10FFFF. */
    uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    if (b.ptr[1] < low || b.ptr[1] > high)
        return 0;
    for (size_t i = 2; i < length; i++)
        if ((b.ptr[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

bool bytes_are_utf8(struct bytes b) {
    for (size_t at = 0; at < b.len;) {
        size_t length = b.ptr[at] < 0x80 ? 1 : utf8_sequence_length(bytes_skip(b, at));
        if (length == 0)
            return false;
        at += length;
    }
    return true;
}

int bytes_order(const void *a, const void *b) {
    return bytes_compare(*(const struct bytes *)a, *(const struct bytes *)b);
}
