#include "audit/series.h"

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

/* Bins are numbered from 1970. */
static uint64_t bin_number(const struct series *series, uint64_t time) {
    assert(series->width > 0);
    return time / series->width;
}

static struct totals *bin_at(struct series *series, uint64_t time) {
    return &series->ring[bin_number(series, time) % SERIES_BINS];
}

static void widen(struct series *series) {
    struct series narrow = *series;
    series->width = next_width(narrow.width);
    memset(series->ring, 0, sizeof series->ring);
    for (size_t i = 0; i < series_count(&narrow); i++)
        totals_add(bin_at(series, series_bin_start(&narrow, i)), series_bin(&narrow, i));
}

void series_add(struct series *series, uint64_t time, const struct totals *totals) {
    if (series->width == 0)
        *series = (struct series){.first = time, .last = time, .width = next_width(0)};
    uint64_t first = min_u64(series->first, time), last = max_u64(series->last, time);
    while (bin_number(series, last) - bin_number(series, first) >= SERIES_BINS)
        widen(series);
    series->first = first;
    series->last = last;
    totals_add(bin_at(series, time), totals);
}

size_t series_count(const struct series *series) {
    return series->width ? bin_number(series, series->last) - bin_number(series, series->first) + 1
                         : 0;
}

const struct totals *series_bin(const struct series *series, size_t index) {
    return &series->ring[(bin_number(series, series->first) + index) % SERIES_BINS];
}

uint64_t series_bin_start(const struct series *series, size_t index) {
    return (bin_number(series, series->first) + index) * series->width;
}
