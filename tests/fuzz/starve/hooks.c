#include "tests/fuzz/starve/hooks.h"

#include "base/units.h"
#include "proxy/fetch/fetch.h"

static const struct fetch *closing;
static int64_t charged;

int64_t charged_at_stop(void) {
    return charged;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chose these names. */
void __real_fetch_close(struct fetch *fetch, struct loops *loops);
void __wrap_fetch_close(struct fetch *fetch, struct loops *loops);
void __real_cache_free(struct cache *cache);
void __wrap_cache_free(struct cache *cache);
void __real_timer_set(struct loop *loop, struct timer *timer, uint64_t delay);
void __wrap_timer_set(struct loop *loop, struct timer *timer, uint64_t delay);
void __wrap_log_line(const char *format, ...);

void __wrap_fetch_close(struct fetch *fetch, struct loops *loops) {
    closing = fetch;
    __real_fetch_close(fetch, loops);
    if (charged == 0)
        charged = fetch->budget.used;
}

/* What the cache holds is no longer the budget's, down to the parts of each value. */
void __wrap_cache_free(struct cache *cache) {
    charged = closing->budget.used;
    __real_cache_free(cache);
}

/* Thousands of requests each wait a little before they try again. Timeouts are far longer. */
void __wrap_timer_set(struct loop *loop, struct timer *timer, uint64_t delay) {
    __real_timer_set(loop, timer, delay < 2 * SECOND ? delay / 64 : delay);
}

void __wrap_log_line(const char *format, ...) {
    (void)format;
}
/* NOLINTEND(bugprone-reserved-identifier) */
