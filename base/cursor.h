/* The one way to read untrusted binary data. A read past the end gives zero or an empty view
 * and sets `overrun`, which stays set: read a whole structure, then check once. */
#pragma once

#include "base/bytes.h"

struct cursor {
    struct bytes rest;
    bool overrun;
};

static inline struct cursor cursor_over(struct bytes b) {
    return (struct cursor){.rest = b};
}

/* True when everything was read, and nothing more. */
static inline bool cursor_done(const struct cursor *c) {
    return !c->overrun && c->rest.len == 0;
}

static inline struct bytes cursor_take(struct cursor *c, uint64_t n) {
    if (c->overrun || n > c->rest.len) {
        c->overrun = true;
        return (struct bytes){0};
    }
    struct bytes taken = {c->rest.ptr, (size_t)n};
    if (n > 0) /* An empty view may hold NULL, which allows no arithmetic. */
        c->rest = (struct bytes){taken.ptr + n, c->rest.len - (size_t)n};
    return taken;
}

/* Copies the next `size` bytes to `out`, which an overrun leaves as it was. */
static inline void cursor_copy(struct cursor *c, void *out, size_t size) {
    struct bytes b = cursor_take(c, size);
    if (b.len > 0)
        memcpy(out, b.ptr, size);
}

static inline uint8_t cursor_u8(struct cursor *c) {
    uint8_t value = 0;
    cursor_copy(c, &value, sizeof value);
    return value;
}

static inline uint16_t cursor_be16(struct cursor *c) {
    uint8_t b[2] = {0};
    cursor_copy(c, b, sizeof b);
    return (uint16_t)(b[0] << 8 | b[1]);
}

static inline uint32_t cursor_be32(struct cursor *c) {
    uint8_t b[4] = {0};
    cursor_copy(c, b, sizeof b);
    return (uint32_t)b[0] << 24 | (uint32_t)b[1] << 16 | (uint32_t)b[2] << 8 | b[3];
}

static inline uint64_t cursor_be64(struct cursor *c) {
    uint64_t high = cursor_be32(c);
    return high << 32 | cursor_be32(c);
}

static inline uint32_t cursor_le32(struct cursor *c) {
    return __builtin_bswap32(cursor_be32(c));
}

static inline uint64_t cursor_le64(struct cursor *c) {
    return __builtin_bswap64(cursor_be64(c));
}

/* The varint of protobuf and Avro: seven bits a byte, lowest first. */
static inline uint64_t cursor_varint(struct cursor *c) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(c);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    c->overrun = true;
    return 0;
}

/* Avro's int and long. */
static inline int64_t cursor_zigzag(struct cursor *c) {
    uint64_t value = cursor_varint(c);
    return (int64_t)(value >> 1) ^ -(int64_t)(value & 1);
}

/* Hadoop's vlong: the first byte is the value, or gives its sign and length. */
static inline int64_t cursor_vlong(struct cursor *c) {
    int first = cursor_u8(c);
    if (first > INT8_MAX)
        first -= 256;
    if (first >= -112)
        return first;
    bool negative = first < -120;
    uint64_t value = 0;
    for (int left = (negative ? -120 : -112) - first; left > 0; left--)
        value = value << 8 | cursor_u8(c);
    return (int64_t)(negative ? ~value : value);
}
