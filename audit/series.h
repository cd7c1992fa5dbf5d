/* Traffic over time in a fixed number of bins, which widen as records arrive, in any order, from
 * further apart. Start it zeroed. */
#pragma once

#include "meter/totals.h"

enum { SERIES_BINS = 96 };

struct series {
    uint64_t first, last; /* The times seen. */
    uint64_t width;       /* Of a bin, in nanoseconds; 0 while there is none. */
    struct totals ring[SERIES_BINS];
};

void series_add(struct series *series, uint64_t time, const struct totals *totals);

size_t series_count(const struct series *series);
const struct totals *series_bin(const struct series *series, size_t index);
uint64_t series_bin_start(const struct series *series, size_t index);
