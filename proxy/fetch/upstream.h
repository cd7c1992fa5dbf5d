/* An origin, and what has been learnt of its speed. */
#pragma once

#include <pthread.h>

#include "proxy/origin/origin.h"

struct upstream {
    struct origin *origin; /* NULL until it is open. */
    struct origin_config config;
    unsigned retries;
    bool hedges;

    pthread_mutex_t lock;
    struct link_speed speed;
    unsigned hedge_credit;
    atomic_uint retry_credit;        /* Changed under the lock. */
    _Atomic uint64_t no_probe_until; /* Set when a probe has explained nothing. */
};

/* `location` stands in for the configured one. */
bool upstream_open(struct upstream *upstream, const struct fetch_config *config,
                   const char *location, const struct loops *loops, struct err *err);
void upstream_stop(struct upstream *upstream); /* These two accept one that is not open. */
void upstream_free(struct upstream *upstream);

struct link_speed upstream_speed(struct upstream *upstream);

/* Times are nanoseconds since the call was sent. */
void upstream_observe(struct upstream *upstream, uint64_t first_byte, uint64_t last_byte,
                      uint64_t bytes);

/* How long a call may stay silent before a second copy is worth sending. */
uint64_t upstream_hedge_delay(struct upstream *upstream);

/* False if hedges would pass their share of the calls. The last one is kept for a call that has
 * stalled, so that mere jitter cannot use them all. */
bool upstream_take_hedge(struct upstream *upstream, bool has_stalled);

/* All transfers pay for their retries from one quota, which successes refill, so an origin that
 * fails everything soon gets each call only once. Returns the price, or 0 if the quota is empty. */
unsigned upstream_take_retry(struct upstream *upstream, bool after_timeout);

/* After a success. `price` is that of the retry that succeeded, or 0 for a first attempt. */
void upstream_refill_retries(struct upstream *upstream, unsigned price);
