/* Replays a visit under each cache size, as an estimate.
 *
 * The model is a least-recently-used cache of stored ranges, whereas the real one also holds
 * decoded blocks and expires. So the record outranks the model: what hit, hits in any larger
 * cache, and what missed, misses in any smaller one. */
#include "audit/replay_parts.h"
#include "base/map.h"

/* The smallest cache in which a range would have hit. */
static uint64_t size_to_hit(struct replay *replay, uint64_t object, struct range range,
                            bool has_missed, uint64_t recorded_size) {
    uint64_t identity[] = {object, range.start, range.end};
    uint64_t distance = reuse_touch(replay->reuse, map_hash(bytes_of(identity, sizeof identity)),
                                    range_size(range));
    if (has_missed)
        return max_u64(distance, recorded_size + 1);
    return min_u64(distance, recorded_size);
}

static bool measure_distances(struct replay *replay, uint64_t object, const struct visit *visit,
                              const struct round *round) {
    const struct settings *settings = &visit->record->settings;
    uint64_t recorded_size = settings->observe ? 0 : settings->cache_size;
    replay->distances.count = 0;
    if (!array_reserve(&replay->distances, round->wanted.count))
        return false;
    for (size_t i = 0; i < round->wanted.count; i++) {
        struct range range = round->wanted.items[i];
        bool has_missed = ranges_size_within(&round->missing, range) > 0;
        bool is_held = ranges_size_within(&replay->held, range) == range_size(range);
        replay->distances.items[replay->distances.count++] =
            is_held ? 0 : size_to_hit(replay, object, range, has_missed, recorded_size);
    }
    replay->cacheable_uses += round->wanted.count;
    return true;
}

/* Leaves in replay->needed the ranges that a cache of this size would miss. */
static bool find_misses(struct replay *replay, const struct round *round, uint64_t size) {
    replay->needed.count = 0;
    for (size_t i = 0; i < round->wanted.count; i++)
        if (replay->distances.items[i] > size &&
            !array_push(&replay->needed, round->wanted.items[i]))
            return false;
    return true;
}

static bool replay_round(struct replay *replay, const struct visit *visit,
                         const struct round *round) {
    struct coalesce_rule rule = visit->record->settings.rule;
    if (!round->planned)
        rule.mode = COALESCE_OFF;
    size_t recorded_misses = 0, planned_misses = SIZE_MAX;
    for (size_t i = 0; i < round->wanted.count; i++)
        recorded_misses += ranges_size_within(&round->missing, round->wanted.items[i]) > 0;

    /* Larger caches miss a subset of what smaller ones do, so a count tells the sets apart. */
    struct load recorded = load_of(&round->read), replayed = {0};
    for (size_t s = 0; s < replay->caches.count; s++) {
        struct scenario *scenario = &replay->caches.items[s];
        if (!find_misses(replay, round, scenario->cache_size))
            return false;
        if (replay->needed.count == recorded_misses)
            continue;
        if (replay->needed.count != planned_misses) {
            if (!replay_plan(replay, visit, rule, &replay->needed))
                return false;
            planned_misses = replay->needed.count;
            replayed = load_of(&replay->plan);
        }
        load_add(&scenario->removed, recorded);
        load_add(&scenario->added, replayed);
    }
    return true;
}

bool replay_caches(struct replay *replay, struct bytes path, const struct visit *visit) {
    if (!visit->record->settings.known)
        return true;
    uint64_t object = map_hash(path);
    replay->held.count = 0;
    for (size_t i = 0; i < visit->count; i++) {
        const struct round *round = &visit->rounds[i];
        if (round->cacheable && !(measure_distances(replay, object, visit, round) &&
                                  replay_round(replay, visit, round)))
            return false;
        if (i + 1 < visit->count && !round_hold(round, &round->read, &replay->held))
            return false;
    }
    return true;
}
