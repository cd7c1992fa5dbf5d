/* What the recorded traffic would have cost under other settings. A prediction is the recorded
 * total with only the affected reads exchanged, so listings, retries and the like stay in it. */
#pragma once

#include "audit/reuse.h"
#include "audit/visit.h"

/* Reads of one kind of traffic. */
struct read_load {
    uint64_t calls, bytes;
    double seconds; /* Spent waiting, round after round, at S3's typical speed. */
};

struct replay_scenario {
    struct coalesce_rule rule; /* For a threshold, */
    uint64_t cache_size;       /* or for a cache. */
    bool is_current;
    struct read_load removed, added;

    /* Set by replay_finish(). */
    struct totals totals;
    double usd, saving, seconds;
};

struct replay_scenarios {
    ARRAY_OF(struct replay_scenario);
};

struct replay {
    const struct prices *prices;
    struct proxy_settings settings; /* Of the first record that had any. */
    bool settings_varied;

    struct read_load recorded;        /* All rounds. */
    uint64_t planned_rounds;          /* Those that a threshold could change. */
    uint64_t cacheable_uses;          /* Ranges that a cache could hold. */
    uint64_t seeks;                   /* Visits that `downloads` replaces. */
    struct replay_scenarios gaps;     /* `off`, sizes in rising order, `cost`. */
    struct replay_scenarios caches;   /* In rising order. */
    struct replay_scenario downloads; /* Whole files instead of seeks. */
    struct reuse *reuse;

    /* Scratch. */
    struct ranges held, recorded_held, needed, plan;
    struct {
        ARRAY_OF(uint64_t);
    } distances;
};

/* Replays a ladder of thresholds and cache sizes. Free it even if this fails. */
bool replay_init(struct replay *replay, const struct prices *prices);
void replay_free(struct replay *replay);

/* These three are false when memory runs out. Add a threshold before any record. */
bool replay_add_gap(struct replay *replay, struct coalesce_rule rule);
bool replay_note_settings(struct replay *replay, const struct proxy_settings *settings);
bool replay_visit(struct replay *replay, struct bytes path, const struct visit *visit);

void replay_finish(struct replay *replay, const struct totals *recorded);

/* The lowest price; of equals the current setting, or else the first. */
const struct replay_scenario *scenarios_cheapest(const struct replay_scenarios *scenarios);
const struct replay_scenario *scenarios_fastest(const struct replay_scenarios *scenarios);

/* `recorded`, with the reads that the scenario replaces exchanged for its own. */
struct totals scenario_totals(const struct replay_scenario *scenario,
                              const struct totals *recorded);
