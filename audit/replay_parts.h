/* What the files of the replay share. Each bool is false when memory runs out. */
#pragma once

#include "audit/replay.h"

bool replay_gaps(struct replay *replay, const struct visit *visit);
bool replay_caches(struct replay *replay, struct bytes path, const struct visit *visit);

struct load load_of(const struct ranges *reads);

static inline void load_add(struct load *sum, struct load more) {
    sum->calls += more.calls;
    sum->bytes += more.bytes;
    sum->seconds += more.seconds;
}

/* Leaves the reads for `needed` in replay->plan: under this rule, and the visit's own span. */
bool replay_plan(struct replay *replay, const struct visit *visit, struct coalesce_rule rule,
                 const struct ranges *needed);

bool ranges_assign(struct ranges *ranges, const struct ranges *from);
bool ranges_unite(struct ranges *ranges, const struct ranges *more);

/* Adds to `held` what a round with these reads leaves at hand for the rest of its request. */
bool round_hold(const struct round *round, const struct ranges *reads, struct ranges *held);
