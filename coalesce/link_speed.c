/* Learns an origin's latency and bandwidth from the reads that are made anyway. */
#include <math.h>

#include "coalesce/coalesce.h"

/* One connection to S3 from inside its region. */
static const double TYPICAL_LATENCY = 0.030;
static const double TYPICAL_BYTES_PER_SECOND = 50.0 * MIB;

enum {
    WAIT_MEMORY = 8,             /* Reads. */
    LATENCY_MEMORY = 128,        /* Reads, when it rises. */
    BANDWIDTH_MEMORY = 16 * MIB, /* Bytes. */
    /* A shorter body arrives in one burst, which says nothing about bandwidth. */
    SHORTEST_TIMED_BODY = 32 * KIB,
    /* The typical bandwidth counts as this many bytes seen, so one burst cannot set the pace. */
    TYPICAL_WEIGHT = 128 * KIB,
};

struct link_speed link_speed_or_typical(struct link_speed speed) {
    if (!(speed.latency > 0))
        speed.latency = TYPICAL_LATENCY;
    if (!(speed.usual_wait > 0))
        speed.usual_wait = TYPICAL_LATENCY;
    if (!(speed.bytes_per_second > 0))
        speed.bytes_per_second = TYPICAL_BYTES_PER_SECOND;
    return speed;
}

/* A mean at first, then a moving one. A straggler counts as only a few times the usual wait. */
static void observe_wait(struct link_speed *speed, double seconds) {
    if (speed->reads > 0)
        seconds = fmin(seconds, 3 * speed->usual_wait);
    if (speed->reads < WAIT_MEMORY)
        speed->reads++;
    speed->usual_wait += (seconds - speed->usual_wait) / speed->reads;
}

/* Calls that go together wait for each other. The planner adds that by itself, so this follows the
 * shorter waits: it falls at once and rises slowly. */
static void observe_latency(struct link_speed *speed, double seconds) {
    double memory = speed->reads == 1 ? 1 : seconds < speed->latency ? 2 : LATENCY_MEMORY;
    speed->latency += (fmin(seconds, speed->usual_wait) - speed->latency) / memory;
}

/* Recent bytes over recent time, so that long reads weigh the most. */
static void observe_bandwidth(struct link_speed *speed, double seconds, double bytes) {
    if (speed->recent_bytes == 0) {
        speed->recent_bytes = TYPICAL_WEIGHT;
        speed->recent_seconds = TYPICAL_WEIGHT / TYPICAL_BYTES_PER_SECOND;
    }
    double kept = exp(-bytes / BANDWIDTH_MEMORY);
    speed->recent_bytes = speed->recent_bytes * kept + bytes;
    speed->recent_seconds = speed->recent_seconds * kept + seconds;
    speed->bytes_per_second = speed->recent_bytes / speed->recent_seconds;
}

void link_speed_observe(struct link_speed *speed, double first_byte, double last_byte,
                        uint64_t bytes) {
    const double instant = 1e-6; /* Keeps both figures positive and finite. */
    if (!(first_byte >= 0 && last_byte >= first_byte && isfinite(last_byte)))
        return;
    observe_wait(speed, fmax(first_byte, instant));
    observe_latency(speed, fmax(first_byte, instant));
    if (bytes >= SHORTEST_TIMED_BODY)
        observe_bandwidth(speed, fmax(last_byte - first_byte, instant), (double)bytes);
}
