#include "meter/audit/series.h"

#include <assert.h>

/* Round widths, each a multiple of the one before, so that bins merge whole. */
static uint64_t next_width(uint64_t width) {
    static const uint64_t milliseconds[] = {10,      50,       100,      500,      1000,    5000,
                                            10000,   30000,    60000,    300000,   600000,  1800000,
                                            3600000, 10800000, 21600000, 43200000, 86400000};
    for (size_t i = 0; i < COUNT_OF(milliseconds); i++)
        if (milliseconds[i] * MILLISECOND > width)
            return milliseconds[i] * MILLISECOND;
    return 2 * width;
}

static void widen(struct series *series) {
    uint64_t width = next_width(series->width);
    assert(width > 0);
    struct series wider = {.first = series->first, .last = series->last, .width = width};
    for (size_t i = 0; i < series_count(series); i++)
        totals_add(&wider.ring[series_bin_start(series, i) / wider.width % SERIES_BINS],
                   series_bin(series, i));
    *series = wider;
}

void series_add(struct series *series, uint64_t time, const struct totals *totals) {
    if (series->width == 0)
        *series = (struct series){.first = time, .last = time, .width = next_width(0)};
    uint64_t first = min_u64(series->first, time), last = max_u64(series->last, time);
    while (last / series->width - first / series->width >= SERIES_BINS)
        widen(series);
    series->first = first;
    series->last = last;
    totals_add(&series->ring[time / series->width % SERIES_BINS], totals);
}

size_t series_count(const struct series *series) {
    return series->width ? series->last / series->width - series->first / series->width + 1 : 0;
}

const struct totals *series_bin(const struct series *series, size_t index) {
    return &series->ring[(series->first / series->width + index) % SERIES_BINS];
}

uint64_t series_bin_start(const struct series *series, size_t index) {
    return (series->first / series->width + index) * series->width;
}
