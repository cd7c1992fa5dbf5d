#include "tests/fuzz/starve/hooks.h"

#include "base/units.h"
#include "proxy/fetch/fetch.h"

static int64_t charged;

int64_t charged_at_stop(void) {
    return charged;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chose these names. */
void __real_fetch_close(struct fetch *fetch, struct loops *loops);
void __wrap_fetch_close(struct fetch *fetch, struct loops *loops);
void __real_timer_set(struct loop *loop, struct timer *timer, uint64_t delay);
void __wrap_timer_set(struct loop *loop, struct timer *timer, uint64_t delay);
void __wrap_log_line(const char *format, ...);

void __wrap_fetch_close(struct fetch *fetch, struct loops *loops) {
    __real_fetch_close(fetch, loops);
    charged = fetch->budget.used;
}

/* Thousands of requests each wait a little before they try again. Timeouts are far longer. */
void __wrap_timer_set(struct loop *loop, struct timer *timer, uint64_t delay) {
    __real_timer_set(loop, timer, delay < 2 * SECOND ? delay / 64 : delay);
}

void __wrap_log_line(const char *format, ...) {
    (void)format;
}
/* NOLINTEND(bugprone-reserved-identifier) */
