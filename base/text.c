#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_CAPACITY = 512 };

void text_free(struct text *text) {
    if (text->ptr)
        budget_give(text->budget, text->capacity);
    free(text->ptr);
    *text = (struct text){.budget = text->budget};
}

static bool resize(struct text *text, size_t capacity) {
    if (!budget_take(text->budget, capacity - text->capacity))
        return false;
    uint8_t *grown = realloc(text->ptr, capacity);
    if (!grown) {
        budget_give(text->budget, capacity - text->capacity);
        return false;
    }
    text->ptr = grown;
    text->capacity = capacity;
    return true;
}

bool text_grow(struct text *text, size_t extra) {
    /* One spare byte lets text_str() end the string without growing. */
    size_t needed = text->len + extra + 1;
    size_t usual = max_u64(FIRST_CAPACITY, text->capacity + text->capacity / 2);
    if (extra > SIZE_MAX / 4 || !resize(text, max_u64(needed, usual)))
        text->failed = true;
    return !text->failed;
}

const char *text_str(struct text *text) {
    if (!text->ptr)
        return "";
    text->ptr[text->len] = '\0';
    return (const char *)text->ptr;
}

void text_printf(struct text *text, const char *format, ...) {
    size_t needed = 128;
    for (uint8_t *room; (room = text_room(text, needed));) {
        size_t available = text->capacity - text->len;
        va_list args;
        va_start(args, format);
        needed = (size_t)vsnprintf((char *)room, available, format, args);
        va_end(args);
        if (needed < available) {
            text->len += needed;
            return;
        }
    }
}

const char *format_u64(char digits[static DECIMAL_SIZE], uint64_t value) {
    char *at = digits + DECIMAL_SIZE - 1;
    *at = '\0';
    do {
        *--at = (char)('0' + value % 10);
        value /= 10;
    } while (value);
    return at;
}

void text_u64(struct text *text, uint64_t value) {
    char digits[DECIMAL_SIZE];
    const char *start = format_u64(digits, value);
    text_put(text, bytes_of(start, (size_t)(digits + DECIMAL_SIZE - 1 - start)));
}

void text_i64(struct text *text, int64_t value) {
    if (value < 0)
        text_putc(text, '-');
    text_u64(text, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

static void put_big_endian(struct text *text, uint64_t value, unsigned size) {
    uint8_t *room = text_room(text, size);
    if (!room)
        return;
    for (unsigned i = 0; i < size; i++)
        room[i] = (uint8_t)(value >> (8 * (size - 1 - i)));
    text->len += size;
}

void text_utf8(struct text *text, uint32_t code_point) {
    static const uint8_t lead[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    text_putc(text, lead[more] | (int)(code_point >> 6 * more));
    while (more-- > 0)
        text_putc(text, 0x80 | (int)(code_point >> 6 * more & 0x3f));
}

void text_be16(struct text *text, uint16_t value) {
    put_big_endian(text, value, 2);
}

void text_be32(struct text *text, uint32_t value) {
    put_big_endian(text, value, 4);
}

void text_be64(struct text *text, uint64_t value) {
    put_big_endian(text, value, 8);
}

void text_varint(struct text *text, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        text_putc(text, (int)(value & 0x7f) | 0x80);
    text_putc(text, (int)value);
}

void text_zigzag(struct text *text, int64_t value) {
    text_varint(text, value < 0 ? ~((uint64_t)value << 1) : (uint64_t)value << 1);
}

void text_vlong(struct text *text, int64_t value) {
    if (value >= -112 && value <= 127) {
        text_putc(text, (int)value);
        return;
    }
    uint64_t magnitude = value < 0 ? ~(uint64_t)value : (uint64_t)value;
    int size = (64 - __builtin_clzll(magnitude) + 7) / 8;
    text_putc(text, (value < 0 ? -120 : -112) - size);
    put_big_endian(text, magnitude, (unsigned)size);
}
