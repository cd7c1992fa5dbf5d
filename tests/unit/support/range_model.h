/* A set of offsets below 63 as the bits of a number: the model that ranges are tested against. */
#pragma once

#include "base/range.h"
#include "tests/unit/support/check.h"
#include "tests/unit/support/dice.h"

enum { MODEL_SIZE = 62 };

static inline struct range random_range(struct dice *dice) {
    uint64_t start = dice_roll(dice, MODEL_SIZE);
    return (struct range){start, min_u64(start + dice_roll(dice, 16), MODEL_SIZE)};
}

static inline uint64_t bits_of_range(struct range range) {
    return ((uint64_t)1 << range.end) - ((uint64_t)1 << range.start);
}

/* Fails unless they are in order, apart and not empty. */
static inline uint64_t bits_of_ranges(const struct ranges *ranges) {
    uint64_t bits = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        assert_true(ranges->items[i].start < ranges->items[i].end);
        assert_true(i == 0 || ranges->items[i - 1].end <= ranges->items[i].start);
        bits |= bits_of_range(ranges->items[i]);
    }
    return bits;
}
