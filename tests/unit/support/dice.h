/* Repeatable random numbers for property tests (SplitMix64). Start it with any seed. */
#pragma once

#include <stdint.h>

struct dice {
    uint64_t state;
};

static inline uint64_t dice_next(struct dice *dice) {
    uint64_t z = dice->state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

/* From 0 to `sides` - 1. */
static inline unsigned dice_roll(struct dice *dice, unsigned sides) {
    return (unsigned)(dice_next(dice) % sides);
}
