/* Replays a visit under each threshold.
 *
 * Rounds are not independent. The holes of an index read stay at hand for the request, and may
 * hold the blocks that it wants next, so the replay follows what each threshold would hold. */
#include "audit/replay_parts.h"

/* Whether the round's reads were the plan for its ranges, not shared with other requests. */
static bool is_own_plan(const struct round *round) {
    uint64_t missing = ranges_size(&round->missing);
    if (!round->planned || ranges_size_shared(&round->missing, &round->read) != missing)
        return false;
    if (round->missing.count == 0 || round->read.count == 0)
        return round->missing.count == round->read.count;
    return round->read.items[0].start == round->missing.items[0].start &&
           round->read.items[round->read.count - 1].end ==
               round->missing.items[round->missing.count - 1].end;
}

static bool has_choice(const struct round *round) {
    return round->missing.count > 1 && is_own_plan(round);
}

/* What the round would have had to read: what it did, and what only the recorded holes spared it,
 * less what the replayed holes hold. */
static bool find_needed(struct replay *replay, const struct round *round) {
    struct ranges *needed = &replay->needed, *from_cache = &replay->plan;
    return ranges_assign(from_cache, &round->wanted) &&
           ranges_subtract(from_cache, &round->missing) &&
           ranges_subtract(from_cache, &replay->recorded_held) &&
           ranges_assign(needed, &round->wanted) && ranges_subtract(needed, from_cache) &&
           ranges_subtract(needed, &replay->held);
}

static bool replay_round(struct replay *replay, const struct visit *visit, struct load recorded,
                         const struct ranges *needed, struct scenario *scenario) {
    if (!replay_plan(replay, visit, scenario->rule, needed))
        return false;
    load_add(&scenario->removed, recorded);
    load_add(&scenario->added, load_of(&replay->plan));
    return true;
}

static bool replay_chained(struct replay *replay, const struct visit *visit,
                           struct scenario *scenario) {
    replay->held.count = replay->recorded_held.count = 0;
    for (size_t i = 0; i < visit->count; i++) {
        const struct round *round = &visit->rounds[i];
        bool is_replayed = is_own_plan(round);
        if (is_replayed &&
            !(find_needed(replay, round) &&
              replay_round(replay, visit, load_of(&round->read), &replay->needed, scenario)))
            return false;
        if (!round_hold(round, is_replayed ? &replay->plan : &round->read, &replay->held) ||
            !round_hold(round, &round->read, &replay->recorded_held))
            return false;
    }
    return true;
}

bool replay_gaps(struct replay *replay, const struct visit *visit) {
    bool is_chained = false, ok = true;
    for (size_t i = 0; i < visit->count; i++)
        is_chained |= visit->rounds[i].why != PURPOSE_DATA && has_choice(&visit->rounds[i]);
    for (size_t s = 0; ok && is_chained && s < replay->gaps.count; s++)
        ok = replay_chained(replay, visit, &replay->gaps.items[s]);

    for (size_t i = 0; ok && i < visit->count; i++) {
        const struct round *round = &visit->rounds[i];
        if (!has_choice(round))
            continue;
        replay->planned_rounds++;
        struct load recorded = load_of(&round->read);
        for (size_t s = 0; ok && !is_chained && s < replay->gaps.count; s++)
            ok = replay_round(replay, visit, recorded, &round->missing, &replay->gaps.items[s]);
    }
    return ok;
}
