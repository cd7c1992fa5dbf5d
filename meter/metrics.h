/* Counters for Prometheus. Start them zeroed; the meter holds its lock around every use. Labels
 * come from our own short lists of words, never from a request, and each list has room for only so
 * many. */
#pragma once

#include "base/text.h"
#include "meter/ledger.h"
#include "meter/totals.h"

/* What only the proxy knows, at one moment. */
struct gauges {
    uint64_t cache_bytes, cache_limit, cache_items, cache_hits, cache_misses, cache_evictions;
    uint64_t memory_bytes, memory_limit;
    uint64_t connections, reads_in_flight;
};

enum { MOST_LABELS = 32, LABEL_SIZE = 64, DURATION_BUCKETS = 17, STATUS_CLASSES = 5 };

/* The values seen for one label. The last place is kept for "(other)". */
struct labels {
    char values[MOST_LABELS][LABEL_SIZE];
    uint64_t counts[MOST_LABELS];
    size_t count;
};

struct op_metrics {
    struct totals totals;
    uint64_t by_status[STATUS_CLASSES]; /* 1xx to 5xx. */
    uint64_t incomplete;
    uint64_t by_duration[DURATION_BUCKETS];
    double seconds;
};

struct metrics {
    struct labels ops;
    struct op_metrics by_op[MOST_LABELS];
    struct labels sources, projections, projection_reasons;
};

void metrics_count(struct metrics *metrics, const struct bill *bill, const struct tally *tally);

/* In Prometheus's text format. */
void metrics_write(const struct metrics *metrics, const struct prices *prices,
                   const struct gauges *gauges, struct ledger_counts ledger, struct text *out);
