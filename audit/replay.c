#include "audit/replay.h"

#include "base/map.h"

enum {
    TRACKED_RANGES = 128 * 1024,
    USUAL_SPAN = 16 * MIB, /* For a record that does not say. */
    USUAL_CONCURRENCY = 64,
};

static void load_add(struct read_load *sum, struct read_load more) {
    sum->calls += more.calls;
    sum->bytes += more.bytes;
    sum->seconds += more.seconds;
}

static struct read_load load_of(const struct ranges *reads) {
    static const struct coalesce_rule typical = {.concurrency = USUAL_CONCURRENCY};
    if (reads->count == 0)
        return (struct read_load){0};
    return (struct read_load){reads->count, ranges_size(reads),
                              coalesce_expected_seconds(reads, &typical)};
}

/* Leaves the reads for `needed` in replay->plan: under this rule, and the visit's own span. */
static bool replay_plan(struct replay *replay, const struct visit *visit, struct coalesce_rule rule,
                        const struct ranges *needed) {
    const struct proxy_settings *settings = &visit->record->settings;
    rule.max_span = settings->known ? settings->rule.max_span : USUAL_SPAN;
    rule.concurrency = USUAL_CONCURRENCY;
    prices_apply(replay->prices, &rule);
    replay->plan.count = 0;
    return coalesce(needed, &rule, &replay->plan);
}

static bool append_all(struct ranges *ranges, const struct ranges *more) {
    if (!array_reserve(ranges, more->count))
        return false;
    for (size_t i = 0; i < more->count; i++)
        ranges->items[ranges->count++] = more->items[i];
    return true;
}

static bool ranges_assign(struct ranges *ranges, const struct ranges *from) {
    ranges->count = 0;
    return append_all(ranges, from);
}

static bool ranges_unite(struct ranges *ranges, const struct ranges *more) {
    if (!append_all(ranges, more))
        return false;
    if (more->count > 0 && ranges->count > more->count)
        ranges_normalize(ranges);
    return true;
}

/* Adds to `held` what a round with these reads leaves at hand for the rest of its request. */
static bool round_hold(const struct logged_round *round, const struct ranges *reads,
                       struct ranges *held) {
    return round->why == PURPOSE_DATA ||
           (ranges_unite(held, reads) && ranges_unite(held, &round->wanted));
}

static int by_threshold(const void *left, const void *right) {
    static const int places[] = {
        [COALESCE_OFF] = 0, [COALESCE_GAP] = 1, [COALESCE_COST] = 2, [COALESCE_AUTO] = 3};
    const struct coalesce_rule *a = &((const struct replay_scenario *)left)->rule;
    const struct coalesce_rule *b = &((const struct replay_scenario *)right)->rule;
    if (a->mode != b->mode)
        return places[a->mode] - places[b->mode];
    return a->mode == COALESCE_GAP ? compare_u64(a->gap, b->gap) : 0;
}

static int by_cache_size(const void *left, const void *right) {
    return compare_u64(((const struct replay_scenario *)left)->cache_size,
                       ((const struct replay_scenario *)right)->cache_size);
}

static bool include(struct replay_scenarios *scenarios, struct replay_scenario scenario,
                    int (*compare)(const void *, const void *)) {
    for (size_t i = 0; i < scenarios->count; i++) {
        if (compare(&scenarios->items[i], &scenario) == 0) {
            scenarios->items[i].is_current |= scenario.is_current;
            return true;
        }
    }
    if (!array_push(scenarios, scenario))
        return false;
    array_sort(scenarios, compare);
    return true;
}

bool replay_add_gap(struct replay *replay, struct coalesce_rule rule) {
    return include(&replay->gaps, (struct replay_scenario){.rule = rule}, by_threshold);
}

static bool add_sized_gap(struct replay *replay, uint64_t gap) {
    return replay_add_gap(replay, (struct coalesce_rule){.mode = COALESCE_GAP, .gap = gap});
}

bool replay_init(struct replay *replay, const struct prices *prices) {
    *replay = (struct replay){.prices = prices, .reuse = reuse_new(TRACKED_RANGES)};
    struct coalesce_rule cost = {.mode = COALESCE_COST};
    prices_apply(prices, &cost);
    bool ok = replay->reuse && replay_add_gap(replay, cost) && add_sized_gap(replay, 0) &&
              replay_add_gap(replay, (struct coalesce_rule){.mode = COALESCE_OFF}) &&
              include(&replay->caches, (struct replay_scenario){.cache_size = 0}, by_cache_size);
    for (uint64_t gap = KIB; ok && gap <= USUAL_SPAN; gap *= 4)
        ok = add_sized_gap(replay, gap);
    if (ok && cost.usd_per_call < cost.usd_per_byte * USUAL_SPAN) /* The break-even hole. */
        ok = add_sized_gap(replay, (uint64_t)(cost.usd_per_call / cost.usd_per_byte));
    for (uint64_t size = 4 * MIB; ok && size <= 16 * GIB; size *= 4)
        ok = include(&replay->caches, (struct replay_scenario){.cache_size = size}, by_cache_size);
    return ok;
}

void replay_free(struct replay *replay) {
    array_free(&replay->gaps);
    array_free(&replay->caches);
    reuse_free(replay->reuse);
    array_free(&replay->held);
    array_free(&replay->recorded_held);
    array_free(&replay->needed);
    array_free(&replay->plan);
    array_free(&replay->distances);
}

bool replay_note_settings(struct replay *replay, const struct proxy_settings *settings) {
    if (!settings->known)
        return true;
    struct replay_scenario theirs = {
        .rule = settings->rule, .cache_size = settings->cache_size, .is_current = true};
    if (replay->settings.known) {
        struct replay_scenario ours = {.rule = replay->settings.rule};
        replay->settings_varied |= by_threshold(&ours, &theirs) != 0 ||
                                   settings->cache_size != replay->settings.cache_size ||
                                   settings->observe != replay->settings.observe;
        return true;
    }
    replay->settings = *settings;
    /* A scenario that joined late would lack the records before it. */
    if (replay->recorded.calls > 0)
        return true;
    if (settings->observe)
        theirs.cache_size = 0;
    return include(&replay->gaps, theirs, by_threshold) &&
           include(&replay->caches, theirs, by_cache_size);
}

/* Whether the round's reads were the plan for its ranges, not shared with other requests. */
static bool is_own_plan(const struct logged_round *round) {
    uint64_t missing = ranges_size(&round->missing);
    if (!round->planned || ranges_size_shared(&round->missing, &round->read) != missing)
        return false;
    if (round->missing.count == 0 || round->read.count == 0)
        return round->missing.count == round->read.count;
    return round->read.items[0].start == round->missing.items[0].start &&
           round->read.items[round->read.count - 1].end ==
               round->missing.items[round->missing.count - 1].end;
}

static bool has_choice(const struct logged_round *round) {
    return round->missing.count > 1 && is_own_plan(round);
}

/* What the round would have had to read: what it did, and what only the recorded holes spared it,
 * less what the replayed holes hold. */
static bool find_needed(struct replay *replay, const struct logged_round *round) {
    struct ranges *needed = &replay->needed, *from_cache = &replay->plan;
    return ranges_assign(from_cache, &round->wanted) &&
           ranges_subtract(from_cache, &round->missing) &&
           ranges_subtract(from_cache, &replay->recorded_held) &&
           ranges_assign(needed, &round->wanted) && ranges_subtract(needed, from_cache) &&
           ranges_subtract(needed, &replay->held);
}

static bool replay_gap_round(struct replay *replay, const struct visit *visit,
                             struct read_load recorded, const struct ranges *needed,
                             struct replay_scenario *scenario) {
    if (!replay_plan(replay, visit, scenario->rule, needed))
        return false;
    load_add(&scenario->removed, recorded);
    load_add(&scenario->added, load_of(&replay->plan));
    return true;
}

static bool replay_chained(struct replay *replay, const struct visit *visit,
                           struct replay_scenario *scenario) {
    replay->held.count = replay->recorded_held.count = 0;
    for (size_t i = 0; i < visit->count; i++) {
        const struct logged_round *round = &visit->rounds[i];
        bool is_replayed = is_own_plan(round);
        if (is_replayed &&
            !(find_needed(replay, round) &&
              replay_gap_round(replay, visit, load_of(&round->read), &replay->needed, scenario)))
            return false;
        if (!round_hold(round, is_replayed ? &replay->plan : &round->read, &replay->held) ||
            !round_hold(round, &round->read, &replay->recorded_held))
            return false;
    }
    return true;
}

/* Replays a visit under each threshold.
 *
 * Rounds are not independent. The holes of an index read stay at hand for the request, and may
 * hold the blocks that it wants next, so the replay follows what each threshold would hold. */
static bool replay_gaps(struct replay *replay, const struct visit *visit) {
    bool is_chained = false, ok = true;
    for (size_t i = 0; i < visit->count; i++)
        is_chained |= visit->rounds[i].why != PURPOSE_DATA && has_choice(&visit->rounds[i]);
    for (size_t s = 0; ok && is_chained && s < replay->gaps.count; s++)
        ok = replay_chained(replay, visit, &replay->gaps.items[s]);

    for (size_t i = 0; ok && i < visit->count; i++) {
        const struct logged_round *round = &visit->rounds[i];
        if (!has_choice(round))
            continue;
        replay->planned_rounds++;
        struct read_load recorded = load_of(&round->read);
        for (size_t s = 0; ok && !is_chained && s < replay->gaps.count; s++)
            ok = replay_gap_round(replay, visit, recorded, &round->missing, &replay->gaps.items[s]);
    }
    return ok;
}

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
                              const struct logged_round *round) {
    const struct proxy_settings *settings = &visit->record->settings;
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
static bool find_misses(struct replay *replay, const struct logged_round *round, uint64_t size) {
    replay->needed.count = 0;
    for (size_t i = 0; i < round->wanted.count; i++)
        if (replay->distances.items[i] > size &&
            !array_push(&replay->needed, round->wanted.items[i]))
            return false;
    return true;
}

static bool replay_cache_round(struct replay *replay, const struct visit *visit,
                               const struct logged_round *round) {
    struct coalesce_rule rule = visit->record->settings.rule;
    if (!round->planned)
        rule.mode = COALESCE_OFF;
    size_t recorded_misses = 0, planned_misses = SIZE_MAX;
    for (size_t i = 0; i < round->wanted.count; i++)
        recorded_misses += ranges_size_within(&round->missing, round->wanted.items[i]) > 0;

    /* Larger caches miss a subset of what smaller ones do, so a count tells the sets apart. */
    struct read_load recorded = load_of(&round->read), replayed = {0};
    for (size_t s = 0; s < replay->caches.count; s++) {
        struct replay_scenario *scenario = &replay->caches.items[s];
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

/* Replays a visit under each cache size, as an estimate.
 *
 * The model is a least-recently-used cache of stored ranges, whereas the real one also holds
 * decoded blocks and expires. So the record outranks the model: what hit, hits in any larger
 * cache, and what missed, misses in any smaller one. */
static bool replay_caches(struct replay *replay, struct bytes path, const struct visit *visit) {
    if (!visit->record->settings.known)
        return true;
    uint64_t object = map_hash(path);
    replay->held.count = 0;
    for (size_t i = 0; i < visit->count; i++) {
        const struct logged_round *round = &visit->rounds[i];
        if (round->cacheable && !(measure_distances(replay, object, visit, round) &&
                                  replay_cache_round(replay, visit, round)))
            return false;
        if (i + 1 < visit->count && !round_hold(round, &round->read, &replay->held))
            return false;
    }
    return true;
}

/* A reader without keyhole downloads each file that a seek reads from. */
static void replay_download(struct replay *replay, const struct visit *visit,
                            struct read_load load) {
    struct range whole = {0, visit_object_size(visit)};
    if (!record_is_seek(visit->record) || load.calls == 0 || whole.end == UINT64_MAX)
        return;
    replay->seeks++;
    load_add(&replay->downloads.removed, load);
    load_add(&replay->downloads.added, load_of(&(struct ranges){.items = &whole, .count = 1}));
}

bool replay_visit(struct replay *replay, struct bytes path, const struct visit *visit) {
    struct read_load load = {0};
    for (size_t i = 0; i < visit->count; i++)
        load_add(&load, load_of(&visit->rounds[i].read));
    load_add(&replay->recorded, load);
    replay_download(replay, visit, load);
    return replay_gaps(replay, visit) && replay_caches(replay, path, visit);
}

static void substitute(uint64_t *count, uint64_t removed, uint64_t added) {
    *count = *count - min_u64(*count, removed) + added;
}

struct totals scenario_totals(const struct replay_scenario *scenario,
                              const struct totals *recorded) {
    const struct read_load *removed = &scenario->removed, *added = &scenario->added;
    struct totals totals = *recorded;
    struct tally *tally = &totals.tally;
    substitute(&tally->calls, removed->calls, added->calls);
    substitute(&tally->calls_by_kind[CALL_GET], removed->calls, added->calls);
    substitute(&tally->bytes_transferred, removed->bytes, added->bytes);
    return totals;
}

static void predict(const struct replay *replay, const struct totals *recorded,
                    struct replay_scenario *scenario) {
    scenario->totals = scenario_totals(scenario, recorded);
    scenario->usd = totals_usd(&scenario->totals, replay->prices);
    scenario->saving = totals_usd(recorded, replay->prices) - scenario->usd;
    scenario->seconds =
        replay->recorded.seconds + (scenario->added.seconds - scenario->removed.seconds);
}

void replay_finish(struct replay *replay, const struct totals *recorded) {
    for (size_t i = 0; i < replay->gaps.count; i++)
        predict(replay, recorded, &replay->gaps.items[i]);
    for (size_t i = 0; i < replay->caches.count; i++)
        predict(replay, recorded, &replay->caches.items[i]);
    predict(replay, recorded, &replay->downloads);
}

static const struct replay_scenario *least(const struct replay_scenarios *scenarios, bool by_time) {
    const struct replay_scenario *best = &scenarios->items[0];
    for (size_t i = 1; i < scenarios->count; i++) {
        const struct replay_scenario *next = &scenarios->items[i];
        double more = by_time ? next->seconds - best->seconds : next->usd - best->usd;
        if (more < 0 || (more == 0 && next->is_current))
            best = next;
    }
    return best;
}

const struct replay_scenario *scenarios_cheapest(const struct replay_scenarios *scenarios) {
    return least(scenarios, false);
}

const struct replay_scenario *scenarios_fastest(const struct replay_scenarios *scenarios) {
    return least(scenarios, true);
}
