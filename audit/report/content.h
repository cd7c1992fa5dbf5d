/* What the reports say, apart from how they show it. Everything lives in `arena`, which remembers
 * a failure. Sentences are not escaped, and are "" when there is nothing to say. */
#pragma once

#include "audit/audit.h"
#include "audit/report/grid.h"

struct grid breakdown_grid(const struct audit *audit, enum dimension dimension, size_t top,
                           struct arena *arena);
struct grid doubts_grid(const struct audit *audit, struct arena *arena); /* Without rows if none. */
struct grid cost_parts_grid(const struct audit *audit, struct arena *arena);
struct grid forecasts_grid(const struct audit *audit, struct arena *arena);
struct grid files_grid(const struct audit *audit, size_t top, struct arena *arena);
struct grid gaps_grid(const struct audit *audit, struct arena *arena);
struct grid caches_grid(const struct audit *audit, struct arena *arena);

/* Where the `top` rows start. Hours and days are in order, and the latest matter most. */
static inline size_t first_row_shown(const struct audit *audit, enum dimension by, size_t top) {
    size_t count = audit->by[by].rows.count;
    return dimension_is_time(by) ? count - min_u64(top, count) : 0;
}

/* Whether a setup is worth a row: the connector is not without reads of Hudi's indexes. */
bool forecast_applies(const struct audit *audit, size_t setup);

/* Whether its two bounds differ. */
bool forecast_is_bounded(const struct forecast *forecast);

/* What an amount comes to in a month at the audit's rate. NaN for too short a period. */
double per_month(const struct audit *audit, double usd);

/* False if every row would be nameless. */
bool breakdown_has_names(const struct breakdown *breakdown);

/* A share of the transferred bytes. Together they are all of them. */
struct byte_use {
    const char *name;
    uint64_t bytes;
};
enum { BYTE_USES = 6 };
void byte_uses_of(const struct totals *totals, struct byte_use uses[static BYTE_USES]);

/* What the dollars were paid for. Together they are all of them. */
struct cost_part {
    const char *name;
    double usd;
};
enum { COST_PARTS = 5 };
void cost_parts_of(const struct totals *totals, const struct prices *prices,
                   struct cost_part parts[static COST_PARTS]);

const char *say_between(struct human low, struct human high,
                        struct arena *arena); /* Or just one. */
const char *say_period(const struct audit *audit, struct arena *arena);
const char *say_explained(const struct audit *audit, struct arena *arena);
const char *say_finding_cost(const struct audit *audit, const struct finding *finding,
                             struct arena *arena);
const char *say_finding_saving(const struct audit *audit, const struct finding *finding,
                               struct arena *arena);
const char *say_forecast(const struct audit *audit, struct arena *arena);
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
