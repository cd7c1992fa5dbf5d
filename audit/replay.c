#include "audit/replay_parts.h"

enum {
    TRACKED_RANGES = 128 * 1024,
    USUAL_SPAN = 16 * MIB, /* For a record that does not say. */
    USUAL_CONCURRENCY = 64,
};

struct load load_of(const struct ranges *reads) {
    static const struct coalesce_rule typical = {.concurrency = USUAL_CONCURRENCY};
    if (reads->count == 0)
        return (struct load){0};
    return (struct load){reads->count, ranges_size(reads),
                         coalesce_expected_seconds(reads, &typical)};
}

bool replay_plan(struct replay *replay, const struct visit *visit, struct coalesce_rule rule,
                 const struct ranges *needed) {
    const struct settings *settings = &visit->record->settings;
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

bool ranges_assign(struct ranges *ranges, const struct ranges *from) {
    ranges->count = 0;
    return append_all(ranges, from);
}

bool ranges_unite(struct ranges *ranges, const struct ranges *more) {
    if (!append_all(ranges, more))
        return false;
    if (more->count > 0 && ranges->count > more->count)
        ranges_normalize(ranges);
    return true;
}

bool round_hold(const struct round *round, const struct ranges *reads, struct ranges *held) {
    return round->why == PURPOSE_DATA ||
           (ranges_unite(held, reads) && ranges_unite(held, &round->wanted));
}

static int by_threshold(const void *left, const void *right) {
    static const int places[] = {
        [COALESCE_OFF] = 0, [COALESCE_GAP] = 1, [COALESCE_COST] = 2, [COALESCE_AUTO] = 3};
    const struct coalesce_rule *a = &((const struct scenario *)left)->rule;
    const struct coalesce_rule *b = &((const struct scenario *)right)->rule;
    if (a->mode != b->mode)
        return places[a->mode] - places[b->mode];
    return a->mode == COALESCE_GAP ? compare_u64(a->gap, b->gap) : 0;
}

static int by_cache_size(const void *left, const void *right) {
    return compare_u64(((const struct scenario *)left)->cache_size,
                       ((const struct scenario *)right)->cache_size);
}

static bool include(struct scenarios *scenarios, struct scenario scenario,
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
    return include(&replay->gaps, (struct scenario){.rule = rule}, by_threshold);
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
              include(&replay->caches, (struct scenario){.cache_size = 0}, by_cache_size);
    for (uint64_t gap = KIB; ok && gap <= USUAL_SPAN; gap *= 4)
        ok = add_sized_gap(replay, gap);
    if (ok && cost.usd_per_call < cost.usd_per_byte * USUAL_SPAN) /* The break-even hole. */
        ok = add_sized_gap(replay, (uint64_t)(cost.usd_per_call / cost.usd_per_byte));
    for (uint64_t size = 4 * MIB; ok && size <= 16 * GIB; size *= 4)
        ok = include(&replay->caches, (struct scenario){.cache_size = size}, by_cache_size);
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

bool replay_note_settings(struct replay *replay, const struct settings *settings) {
    if (!settings->known)
        return true;
    struct scenario theirs = {
        .rule = settings->rule, .cache_size = settings->cache_size, .is_current = true};
    if (replay->settings.known) {
        struct scenario ours = {.rule = replay->settings.rule};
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

/* A reader without keyhole downloads each file that a seek reads from. */
static void replay_download(struct replay *replay, const struct visit *visit, struct load load) {
    struct range whole = {0, visit_object_size(visit)};
    if (!record_is_seek(visit->record) || load.calls == 0 || whole.end == UINT64_MAX)
        return;
    replay->seeks++;
    load_add(&replay->downloads.removed, load);
    load_add(&replay->downloads.added, load_of(&(struct ranges){.items = &whole, .count = 1}));
}

bool replay_visit(struct replay *replay, struct bytes path, const struct visit *visit) {
    struct load load = {0};
    for (size_t i = 0; i < visit->count; i++)
        load_add(&load, load_of(&visit->rounds[i].read));
    load_add(&replay->recorded, load);
    replay_download(replay, visit, load);
    return replay_gaps(replay, visit) && replay_caches(replay, path, visit);
}

static void exchange(uint64_t *count, uint64_t removed, uint64_t added) {
    *count = *count - min_u64(*count, removed) + added;
}

struct totals scenario_totals(const struct scenario *scenario, const struct totals *recorded) {
    const struct load *removed = &scenario->removed, *added = &scenario->added;
    struct totals totals = *recorded;
    struct tally *tally = &totals.tally;
    exchange(&tally->calls, removed->calls, added->calls);
    exchange(&tally->calls_by_kind[CALL_GET], removed->calls, added->calls);
    exchange(&tally->bytes_transferred, removed->bytes, added->bytes);
    return totals;
}

static void predict(const struct replay *replay, const struct totals *recorded,
                    struct scenario *scenario) {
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

static const struct scenario *least(const struct scenarios *scenarios, bool by_time) {
    const struct scenario *best = &scenarios->items[0];
    for (size_t i = 1; i < scenarios->count; i++) {
        const struct scenario *next = &scenarios->items[i];
        double more = by_time ? next->seconds - best->seconds : next->usd - best->usd;
        if (more < 0 || (more == 0 && next->is_current))
            best = next;
    }
    return best;
}

const struct scenario *scenarios_cheapest(const struct scenarios *scenarios) {
    return least(scenarios, false);
}

const struct scenario *scenarios_fastest(const struct scenarios *scenarios) {
    return least(scenarios, true);
}
