/* Figures for people, beside human_size() and human_count(). NaN is written as a dash. */
#pragma once

#include "base/units.h"

struct human human_usd(double usd);                      /* $1,204.50, $0.0000012, -$0.25 */
struct human human_ratio(double ratio);                  /* 1.04x, 572x */
struct human human_seconds(double seconds);              /* 310 ms, 4.2 s, 17.0 min, 3.5 h */
struct human human_share(uint64_t part, uint64_t whole); /* 37% */

static inline const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

static inline double share_of(double part, double whole) {
    return whole > 0 ? part / whole : 0;
}
