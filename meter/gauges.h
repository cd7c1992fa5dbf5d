/* What only the proxy knows, at one moment. */
#pragma once

#include <stdint.h>

struct gauges {
    uint64_t cache_bytes, cache_limit, cache_items, cache_hits, cache_misses, cache_evictions;
    uint64_t memory_bytes, memory_limit;
    uint64_t connections, reads_in_flight;
};
