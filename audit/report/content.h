/* What the reports say, apart from how they show it. Everything lives in `arena`, which remembers
 * a failure. Sentences are not escaped, and are "" when there is nothing to say. */
#pragma once

#include "audit/audit.h"
#include "audit/report/grid.h"

struct grid breakdown_grid(const struct audit *audit, enum dimension dimension, size_t top,
                           struct arena *arena);
struct grid doubts_grid(const struct audit *audit, struct arena *arena); /* Without rows if none. */
struct grid gaps_grid(const struct audit *audit, struct arena *arena);
struct grid caches_grid(const struct audit *audit, struct arena *arena);

/* Where the `top` rows start. Hours and days are in order, and the latest matter most. */
static inline size_t first_row_shown(const struct audit *audit, enum dimension by, size_t top) {
    size_t count = audit->by[by].rows.count;
    return dimension_is_time(by) ? count - min_u64(top, count) : 0;
}

/* False if every row would be nameless. */
bool breakdown_has_names(const struct breakdown *breakdown);

/* A share of the transferred bytes. Together they are all of them. */
struct byte_use {
    const char *name;
    uint64_t bytes;
};
enum { BYTE_USES = 6 };
void byte_uses_of(const struct totals *totals, struct byte_use uses[static BYTE_USES]);

const char *say_period(const struct audit *audit, struct arena *arena);
const char *say_gap_advice(const struct audit *audit, struct arena *arena);
const char *say_cache_advice(const struct audit *audit, struct arena *arena);
const char *say_downloads(const struct audit *audit, struct arena *arena);
const char *say_prices(const struct audit *audit, struct arena *arena);

/* The flag that sets up a scenario. */
const char *gap_flag(const struct replay_scenario *scenario, struct arena *arena);
const char *cache_flag(const struct replay_scenario *scenario, struct arena *arena);

/* Reasons to doubt the figures. NULL ends them. */
enum { MOST_WARNINGS = 9 };
struct warnings {
    const char *items[MOST_WARNINGS + 1];
};
struct warnings warnings_of(const struct audit *audit, struct arena *arena);
