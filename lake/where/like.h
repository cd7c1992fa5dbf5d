/* The patterns of LIKE: % stands for any run of characters, and _ for one. */
#pragma once

#include "base/arena.h"

enum { LIKE_NO_ESCAPE = -1 };

struct like {
    const int16_t *steps; /* A byte to match, or a wildcard. */
    size_t count;
    struct bytes prefix; /* What every match starts with. */
    bool prefix_decides; /* The pattern is that prefix and a %. */
};

/* `escape` is the byte that takes the meaning from the next one. False when memory runs out. */
bool like_compile(struct like *like, struct bytes pattern, int escape, struct arena *arena);

bool like_matches(const struct like *like, struct bytes text);
