#include "lake/where/number.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

enum { MAX_EXPONENT = 1000 * 1000, SPELLING_SIZE = NUMBER_MAX_DIGITS + 32 };

static bool strip_sign(struct bytes *text) {
    if (bytes_strip(text, BYTES("-")))
        return true;
    bytes_strip(text, BYTES("+"));
    return false;
}

/* Reads digits with at most one point, and leaves what follows them in `*text`. */
static bool read_digits(struct bytes *text, struct number *out) {
    bool after_point = false, any = false;
    size_t zeros = 0; /* Held back, in case they are the last. */
    for (; text->len > 0; *text = bytes_skip(*text, 1)) {
        uint8_t c = text->ptr[0];
        if (c == '.' && !after_point) {
            after_point = true;
            continue;
        }
        if (c < '0' || c > '9')
            break;
        any = true;
        if (c == '0' && out->count == 0) {
            out->exponent -= after_point;
            continue;
        }
        out->exponent += !after_point;
        if (c == '0') {
            zeros++;
            continue;
        }
        if (out->count + zeros >= NUMBER_MAX_DIGITS)
            return false;
        for (; zeros > 0; zeros--)
            out->digits[out->count++] = 0;
        out->digits[out->count++] = (uint8_t)(c - '0');
    }
    return any;
}

bool number_parse(struct bytes text, struct number *out) {
    *out = (struct number){.negative = strip_sign(&text)};
    if (!read_digits(&text, out))
        return false;
    if (text.len == 0)
        return true;
    if (!bytes_strip(&text, BYTES("e")) && !bytes_strip(&text, BYTES("E")))
        return false;
    bool negative = strip_sign(&text);
    uint64_t exponent;
    if (!bytes_to_u64(text, &exponent) || exponent > MAX_EXPONENT)
        return false;
    out->exponent += negative ? -(int64_t)exponent : (int64_t)exponent;
    return true;
}

static void from_digits(bool negative, struct bytes digits, int32_t scale, struct number *out) {
    *out = (struct number){.negative = negative, .exponent = -(int64_t)scale};
    read_digits(&digits, out);
}

void number_from_integer(int64_t unscaled, int32_t scale, struct number *out) {
    char digits[DECIMAL_SIZE];
    uint64_t magnitude = unscaled < 0 ? -(uint64_t)unscaled : (uint64_t)unscaled;
    from_digits(unscaled < 0, bytes_str(format_u64(digits, magnitude)), scale, out);
}

static void negate(uint8_t *number, size_t size) {
    unsigned carry = 1;
    for (size_t i = size; i-- > 0; carry >>= 8) {
        carry += (uint8_t)~number[i];
        number[i] = (uint8_t)carry;
    }
}

/* Returns the remainder. */
static unsigned divide_by_ten(uint8_t *number, size_t size) {
    unsigned rest = 0;
    for (size_t i = 0; i < size; i++) {
        rest = rest << 8 | number[i];
        number[i] = (uint8_t)(rest / 10);
        rest %= 10;
    }
    return rest;
}

bool number_from_bytes(struct bytes unscaled, int32_t scale, struct number *out) {
    if (unscaled.len == 0 || unscaled.len > NUMBER_MAX_BYTES)
        return false;
    uint8_t magnitude[NUMBER_MAX_BYTES];
    memcpy(magnitude, unscaled.ptr, unscaled.len);
    bool negative = magnitude[0] >= 0x80;
    if (negative)
        negate(magnitude, unscaled.len);

    char digits[NUMBER_MAX_DIGITS];
    size_t start = sizeof digits;
    for (size_t top = 0; top < unscaled.len;) {
        if (magnitude[top] == 0)
            top++;
        else
            digits[--start] = (char)('0' + divide_by_ten(magnitude + top, unscaled.len - top));
    }
    from_digits(negative, bytes_of(digits + start, sizeof digits - start), scale, out);
    return true;
}

bool number_to_bytes(const struct number *number, uint8_t unscaled[static NUMBER_MAX_BYTES],
                     int32_t *scale) {
    int64_t wide_scale = number->count - number->exponent;
    if (wide_scale < INT32_MIN || wide_scale > INT32_MAX)
        return false;
    *scale = (int32_t)wide_scale;
    memset(unscaled, 0, NUMBER_MAX_BYTES);
    for (size_t digit = 0; digit < number->count; digit++) {
        unsigned carry = number->digits[digit];
        for (size_t i = NUMBER_MAX_BYTES; i-- > 0; carry >>= 8) {
            carry += unscaled[i] * 10U;
            unscaled[i] = (uint8_t)carry;
        }
        if (carry != 0 || unscaled[0] >= 0x80)
            return false;
    }
    if (number->negative)
        negate(unscaled, NUMBER_MAX_BYTES);
    return true;
}

bool number_to_integer(const struct number *number, int64_t *out) {
    *out = 0;
    if (number->count == 0)
        return true;
    if (number->exponent < number->count)
        return false;
    for (int64_t i = 0; i < number->exponent; i++) {
        int digit = i < number->count ? number->digits[i] : 0;
        if (__builtin_mul_overflow(*out, 10, out) ||
            __builtin_add_overflow(*out, number->negative ? -digit : digit, out))
            return false;
    }
    return true;
}

/* Without a point, which the locale could change. */
static const char *spell(const struct number *number, char text[static SPELLING_SIZE]) {
    size_t len = 0;
    text[len++] = number->negative ? '-' : '+';
    text[len++] = '0';
    for (size_t i = 0; i < number->count; i++)
        text[len++] = (char)('0' + number->digits[i]);
    snprintf(text + len, SPELLING_SIZE - len, "e%" PRId64, number->exponent - number->count);
    return text;
}

double number_to_double(const struct number *number) {
    char text[SPELLING_SIZE];
    return strtod(spell(number, text), NULL);
}

float number_to_float(const struct number *number) {
    char text[SPELLING_SIZE];
    return strtof(spell(number, text), NULL);
}

static int sign_of(const struct number *number) {
    return number->count == 0 ? 0 : number->negative ? -1 : 1;
}

int number_compare(const struct number *a, const struct number *b) {
    int sign = sign_of(a);
    if (sign != sign_of(b) || sign == 0)
        return sign - sign_of(b);
    if (a->exponent != b->exponent)
        return a->exponent < b->exponent ? -sign : sign;
    int order = bytes_compare(bytes_of(a->digits, a->count), bytes_of(b->digits, b->count));
    return ((order > 0) - (order < 0)) * sign;
}
