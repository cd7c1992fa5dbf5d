/* How buckets and clients divide something scarce.
 *
 * Each may take more only while it holds less than some multiple of what is still free. One that
 * is alone gets nearly everything, several get equal parts, and some is always left for a
 * newcomer. No fixed quota has to be chosen, and none lies idle. */
#pragma once

#include <xxhash.h>

#include "base/bytes.h"

/* Holdings are kept by a hash of the name, in tables of this size, so that counting never
 * allocates. Two names that collide merely have one share between them. */
enum { SHARE_SLOTS = 1024 };

static inline unsigned share_slot(const char *name) {
    return (unsigned)(XXH3_64bits(name, strlen(name)) % SHARE_SLOTS);
}

/* With a `multiple` of N, one holder alone stops at N / (N + 1) of the whole. */
static inline bool share_allows(uint64_t held, uint64_t free, unsigned multiple) {
    return held / multiple < free;
}
