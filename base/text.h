/* Growing output, text or binary. Start it zeroed. If it cannot grow it sets `failed` and drops
 * all further writes: write a whole thing, then check once. */
#pragma once

#include "base/budget.h"
#include "base/bytes.h"

struct text {
    uint8_t *ptr;
    size_t len;
    size_t capacity;
    bool failed;
    struct budget *budget; /* Pays for the capacity, if set before the first write. */
};

void text_free(struct text *text); /* Leaves it empty and usable. */
bool text_grow(struct text *text, size_t extra);

/* Room for `n` more bytes, or NULL. Add what was written there to `len`. */
static inline uint8_t *text_room(struct text *text, size_t n) {
    if (text->failed || (text->capacity - text->len <= n && !text_grow(text, n)))
        return NULL;
    return text->ptr + text->len;
}

static inline void text_put(struct text *text, struct bytes b) {
    assert(b.len == 0 || b.ptr);
    uint8_t *room = b.len ? text_room(text, b.len) : NULL;
    if (room) {
        memcpy(room, b.ptr, b.len);
        text->len += b.len;
    }
}

static inline void text_puts(struct text *text, const char *string) {
    text_put(text, bytes_str(string));
}

static inline void text_putc(struct text *text, int byte) {
    uint8_t *room = text_room(text, 1);
    if (room) {
        *room = (uint8_t)byte;
        text->len++;
    }
}

PRINTF_LIKE(2) void text_printf(struct text *text, const char *format, ...);
void text_u64(struct text *text, uint64_t value);
void text_i64(struct text *text, int64_t value);
void text_utf8(struct text *text, uint32_t code_point);

/* The inverses of the cursor's readers. */
void text_be16(struct text *text, uint16_t value);
void text_be32(struct text *text, uint32_t value);
void text_be64(struct text *text, uint64_t value);
void text_varint(struct text *text, uint64_t value);
void text_zigzag(struct text *text, int64_t value);
void text_vlong(struct text *text, int64_t value);

/* Both are valid until the next write. */
static inline struct bytes text_bytes(const struct text *text) {
    assert(text->len == 0 || text->ptr);
    return bytes_of(text->ptr, text->len);
}
const char *text_str(struct text *text);

/* False, with ERR_MEMORY, if any write was dropped. */
static inline bool text_ok(const struct text *text, struct err *err) {
    if (!text->failed)
        return true;
    return text->budget ? err_over_budget(err) : err_no_memory(err);
}

/* Writes `value` in decimal at the end of `digits`, and returns where it starts. */
enum { DECIMAL_SIZE = 21 };
const char *format_u64(char digits[static DECIMAL_SIZE], uint64_t value);
