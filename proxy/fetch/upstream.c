#include "proxy/fetch/upstream.h"

#include "base/units.h"

/* Each call earns one credit, so hedges add at most 4% however slow the origin gets. */
enum { HEDGE_PRICE = 25, MOST_HEDGE_CREDIT = 11 * HEDGE_PRICE };

/* The figures of the AWS SDKs' standard mode. */
enum { RETRY_QUOTA = 500, RETRY_PRICE = 5, RETRY_PRICE_AFTER_TIMEOUT = 10 };

bool upstream_open(struct upstream *upstream, const struct fetch_config *config,
                   const char *location, const struct loops *loops, struct err *err) {
    *upstream = (struct upstream){
        .config = config->origin,
        .retries = config->retries,
        .hedges = config->hedge,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .hedge_credit = 3 * HEDGE_PRICE,
        .retry_credit = RETRY_QUOTA,
    };
    upstream->config.location = location;
    upstream->origin = origin_open(&upstream->config, loops, err);
    return upstream->origin != NULL;
}

void upstream_stop(struct upstream *upstream) {
    if (upstream->origin && upstream->origin->ops->stop)
        upstream->origin->ops->stop(upstream->origin);
}

void upstream_free(struct upstream *upstream) {
    if (upstream->origin)
        upstream->origin->ops->free(upstream->origin);
}

struct link_speed upstream_speed(struct upstream *upstream) {
    pthread_mutex_lock(&upstream->lock);
    struct link_speed speed = upstream->speed;
    pthread_mutex_unlock(&upstream->lock);
    return speed;
}

void upstream_observe(struct upstream *upstream, uint64_t first_byte, uint64_t last_byte,
                      uint64_t bytes) {
    pthread_mutex_lock(&upstream->lock);
    link_speed_observe(&upstream->speed, (double)first_byte / SECOND, (double)last_byte / SECOND,
                       bytes);
    upstream->hedge_credit += upstream->hedge_credit < MOST_HEDGE_CREDIT;
    pthread_mutex_unlock(&upstream->lock);
}

uint64_t upstream_hedge_delay(struct upstream *upstream) {
    double wait = link_speed_or_typical(upstream_speed(upstream)).usual_wait;
    return (uint64_t)(1.4 * wait * SECOND) + 5 * MILLISECOND;
}

bool upstream_take_hedge(struct upstream *upstream, bool has_stalled) {
    pthread_mutex_lock(&upstream->lock);
    bool can_pay = upstream->hedge_credit >= (has_stalled ? 1U : 2U) * HEDGE_PRICE;
    if (can_pay)
        upstream->hedge_credit -= HEDGE_PRICE;
    pthread_mutex_unlock(&upstream->lock);
    return can_pay;
}

unsigned upstream_take_retry(struct upstream *upstream, bool after_timeout) {
    unsigned price = after_timeout ? RETRY_PRICE_AFTER_TIMEOUT : RETRY_PRICE;
    pthread_mutex_lock(&upstream->lock);
    if (upstream->retry_credit < price)
        price = 0;
    upstream->retry_credit -= price;
    pthread_mutex_unlock(&upstream->lock);
    return price;
}

void upstream_refill_retries(struct upstream *upstream, unsigned price) {
    if (atomic_load_explicit(&upstream->retry_credit, memory_order_relaxed) == RETRY_QUOTA)
        return;
    pthread_mutex_lock(&upstream->lock);
    upstream->retry_credit =
        (unsigned)min_u64(upstream->retry_credit + max_u64(price, 1), RETRY_QUOTA);
    pthread_mutex_unlock(&upstream->lock);
}
