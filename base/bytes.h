/* A borrowed view of bytes. It never owns them, and an empty view may hold NULL. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct bytes {
    const uint8_t *ptr;
    size_t len;
};

#define BYTES(literal) ((struct bytes){(const uint8_t *)(literal), sizeof(literal) - 1})
/* The two arguments of "%.*s". */
#define BYTES_ARG(view) (int)(view).len, (view).ptr ? (const char *)(view).ptr : ""

static inline struct bytes bytes_of(const void *ptr, size_t len) {
    return (struct bytes){ptr, len};
}

/* NULL gives an empty view. */
static inline struct bytes bytes_str(const char *string) {
    return bytes_of(string, string ? strlen(string) : 0);
}

/* The first `n` bytes, or all if there are fewer. */
static inline struct bytes bytes_head(struct bytes b, size_t n) {
    return bytes_of(b.ptr, n < b.len ? n : b.len);
}

/* All but the first `n` bytes. */
static inline struct bytes bytes_skip(struct bytes b, size_t n) {
    return n < b.len ? bytes_of(b.ptr + n, b.len - n) : bytes_of(NULL, 0);
}

/* Orders as unsigned bytes, the shorter first on a tie. */
static inline int bytes_compare(struct bytes a, struct bytes b) {
    size_t common = a.len < b.len ? a.len : b.len;
    assert(common == 0 || (a.ptr && b.ptr));
    int order = common ? memcmp(a.ptr, b.ptr, common) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

int bytes_order(const void *a, const void *b); /* The same, for qsort(). */

static inline bool bytes_equal(struct bytes a, struct bytes b) {
    assert(a.len == 0 || b.len == 0 || (a.ptr && b.ptr));
    return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

static inline bool bytes_is(struct bytes b, const char *string) {
    return bytes_equal(b, bytes_str(string));
}

static inline bool bytes_starts_with(struct bytes b, struct bytes prefix) {
    return bytes_equal(bytes_head(b, prefix.len), prefix);
}

static inline bool bytes_ends_with(struct bytes b, struct bytes suffix) {
    return b.len >= suffix.len && bytes_equal(bytes_skip(b, b.len - suffix.len), suffix);
}

/* Ignores ASCII letter case. */
bool bytes_is_nocase(struct bytes b, const char *string);

/* Drops `prefix` from `*b` if it is there, and says whether it was. */
bool bytes_strip(struct bytes *b, struct bytes prefix);

/* Drops ASCII white space from both ends, or from the first. */
struct bytes bytes_trim(struct bytes b);
struct bytes bytes_trim_start(struct bytes b);

/* Returns what precedes the first `separator` and leaves what follows it in `*rest`.
 * Without a separator it returns everything and empties `*rest`. */
struct bytes bytes_split(struct bytes *rest, uint8_t separator);

/* The offset of the first or last `needle`, or BYTES_NOT_FOUND. */
#define BYTES_NOT_FOUND SIZE_MAX
size_t bytes_find(struct bytes b, struct bytes needle);
size_t bytes_find_last(struct bytes b, struct bytes needle);

/* Reads decimal digits and nothing else. Fails on overflow. */
bool bytes_to_u64(struct bytes digits, uint64_t *out);

/* The length of the well-formed UTF-8 sequence that starts `b`, or 0. */
size_t utf8_sequence_length(struct bytes b);
bool bytes_are_utf8(struct bytes b);
