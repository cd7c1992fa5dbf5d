/* The planners behind coalesce(). All take normalized ranges, append to `reads`, and are false
 * when memory runs out. */
#pragma once

#include "coalesce/coalesce.h"

/* What a plan is charged, in any one unit: dollars, or seconds. */
struct tariff {
    double per_call;
    double per_byte;
};

bool plan_apart(const struct ranges *wanted, struct ranges *reads);
bool plan_by_gap(const struct ranges *wanted, uint64_t gap, uint64_t max_span,
                 struct ranges *reads);

/* The lowest charge; of equals the fewest bytes, and then the fewest calls. Linear time. */
bool plan_cheapest(const struct ranges *wanted, struct tariff tariff, uint64_t max_span,
                   struct ranges *reads);

bool plan_fastest(const struct ranges *wanted, const struct coalesce_rule *rule,
                  struct ranges *reads);
