/* What the recorded traffic would have cost under other settings. A prediction is the recorded
 * total with only the affected reads exchanged, so listings, retries and the like stay in it. */
#pragma once

#include "audit/reuse.h"
#include "audit/visit.h"

/* Reads of one kind of traffic. */
struct load {
    uint64_t calls, bytes;
    double seconds; /* Spent waiting, round after round, at S3's typical speed. */
};

struct scenario {
    struct coalesce_rule rule; /* For a threshold, */
    uint64_t cache_size;       /* or for a cache. */
    bool is_current;
    struct load removed, added;

    /* Set by replay_finish(). */
    struct totals totals;
    double usd, saving, seconds;
};

struct scenarios {
    ARRAY_OF(struct scenario);
};

struct replay {
    const struct prices *prices;
    struct settings settings; /* Of the first record that had any. */
    bool settings_varied;

    struct load recorded;      /* All rounds. */
    uint64_t planned_rounds;   /* Those that a threshold could change. */
    uint64_t cacheable_uses;   /* Ranges that a cache could hold. */
    uint64_t seeks;            /* Visits that `downloads` replaces. */
    struct scenarios gaps;     /* `off`, sizes in rising order, `cost`. */
    struct scenarios caches;   /* In rising order. */
    struct scenario downloads; /* Whole files instead of seeks. */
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
bool replay_note_settings(struct replay *replay, const struct settings *settings);
bool replay_visit(struct replay *replay, struct bytes path, const struct visit *visit);

void replay_finish(struct replay *replay, const struct totals *recorded);

/* The lowest price; of equals the current setting, or else the first. */
const struct scenario *scenarios_cheapest(const struct scenarios *scenarios);
const struct scenario *scenarios_fastest(const struct scenarios *scenarios);

/* `recorded`, with the reads that the scenario replaces exchanged for its own. */
struct totals scenario_totals(const struct scenario *scenario, const struct totals *recorded);
