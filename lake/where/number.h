/* Exact decimal numbers, in a form that is cheap to compare. */
#pragma once

#include "base/bytes.h"

enum {
    NUMBER_MAX_BYTES = 32,  /* Of two's complement: the widest decimal of any engine. */
    NUMBER_MAX_DIGITS = 80, /* Enough for those. */
};

/* 0.DIGITS times ten to the `exponent`. Zero has no digits; others neither start nor end with 0. */
struct number {
    bool negative;
    uint8_t count;
    uint8_t digits[NUMBER_MAX_DIGITS];
    int64_t exponent;
};

/* `-12`, `+.5`, `1.`, `6.02e23`. False for anything else, or for too many significant digits. */
bool number_parse(struct bytes text, struct number *out);

void number_from_integer(int64_t unscaled, int32_t scale, struct number *out);

/* From big-endian two's complement. False if that is empty or too wide. */
bool number_from_bytes(struct bytes unscaled, int32_t scale, struct number *out);

/* The inverse, at the smallest scale that holds it. False if it does not fit. */
bool number_to_bytes(const struct number *number, uint8_t unscaled[static NUMBER_MAX_BYTES],
                     int32_t *scale);

bool number_to_integer(const struct number *number, int64_t *out); /* False unless exact. */

/* The nearest of each type, infinite if too large. */
double number_to_double(const struct number *number);
float number_to_float(const struct number *number);

int number_compare(const struct number *a, const struct number *b);
