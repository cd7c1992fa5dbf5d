/* The plan expected to finish first.
 *
 * The break-even hole, latency times bandwidth, is right only for one connection. While slots are
 * free, separate reads wait out their latencies side by side, and merging only lengthens the
 * longest. Past that, the number of waves matters most. No one rule covers both, so several kinds
 * of plan are made and timed against a model of the origin. */
#include <math.h>

#include "coalesce/planners.h"

/* Costs that parallel connections do not overlap: the CPU time that a call takes here, and a
 * network interface of 10 Gbit/s. */
static const struct tariff SHARED = {.per_call = 50e-6, .per_byte = 0.8e-9};

enum {
    MOST_SLOTS = 1024, /* More reads in flight than this are timed as if they queued. */
    MOST_WAVES = 3,    /* Beyond a few, one wave more or less matters little. */
};

/* Replaces the earliest time in a min-heap with a later one. */
static void postpone_earliest(double *heap, size_t count, double time) {
    size_t at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        if (child + 1 < count && heap[child + 1] < heap[child])
            child++;
        if (heap[child] >= time)
            break;
        heap[at] = heap[child];
    }
    heap[at] = time;
}

static size_t slots_of(const struct coalesce_rule *rule) {
    return min_u64(max_u64(rule->concurrency, 1), MOST_SLOTS);
}

/* Each read, in order, takes the first slot to fall free. */
double coalesce_expected_seconds(const struct ranges *reads, const struct coalesce_rule *rule) {
    struct link_speed speed = link_speed_or_typical(rule->speed);
    size_t slots = slots_of(rule);
    bool queues = reads->count > slots;
    double free_at[MOST_SLOTS];
    memset(free_at, 0, (queues ? slots : 1) * sizeof *free_at);

    double per_byte = 1 / speed.bytes_per_second, last_end = 0, shared = 0;
    for (size_t i = 0; i < reads->count; i++) {
        double size = (double)range_size(reads->items[i]);
        double end = free_at[0] + speed.latency + size * per_byte;
        if (queues)
            postpone_earliest(free_at, slots, end);
        last_end = end > last_end ? end : last_end;
        shared += SHARED.per_call + size * SHARED.per_byte;
    }
    /* After the first wait, work for some reads mostly overlaps the waits of others. */
    double waiting = fmax(last_end - speed.latency, 0);
    return fmin(last_end, speed.latency) + fmax(waiting, shared) + fmin(waiting, shared) / 4;
}

struct plan_search {
    const struct ranges *wanted;
    const struct coalesce_rule *rule;
    uint64_t widest;   /* No read can span more. */
    uint64_t shortest; /* No read can span less. */
    struct ranges candidate, best;
    double best_seconds;
};

/* Times the plan in `candidate`, and leaves that empty for the next. */
static bool keep_if_faster(struct plan_search *search, bool was_planned) {
    if (!was_planned)
        return false;
    double seconds = coalesce_expected_seconds(&search->candidate, search->rule);
    if (seconds < search->best_seconds) {
        struct ranges slower = search->best;
        search->best = search->candidate;
        search->best_seconds = seconds;
        search->candidate = slower;
    }
    search->candidate.count = 0;
    return true;
}

static bool try_thresholds(struct plan_search *search) {
    bool ok = keep_if_faster(search, plan_apart(search->wanted, &search->candidate));
    for (uint64_t gap = search->widest; ok; gap = gap > KIB ? gap / 4 : 0) {
        ok = keep_if_faster(search,
                            plan_by_gap(search->wanted, gap, search->widest, &search->candidate));
        if (gap == 0)
            break;
    }
    return ok;
}

/* The least total work, under ever shorter spans that spread it more evenly over the slots. */
static bool try_least_work(struct plan_search *search) {
    struct link_speed speed = link_speed_or_typical(search->rule->speed);
    double slots = (double)slots_of(search->rule);
    struct tariff work = {speed.latency / slots + SHARED.per_call,
                          1 / speed.bytes_per_second / slots + SHARED.per_byte};
    bool ok = true;
    for (uint64_t span = search->widest; ok && span > search->shortest; span /= 2)
        ok = keep_if_faster(search, plan_cheapest(search->wanted, work, span, &search->candidate));
    return ok;
}

/* The shortest reads of which there are no more than `calls`, to within a few percent. */
static bool try_fitting(struct plan_search *search, size_t calls) {
    uint64_t low = 0, high = search->widest;
    while (high - low > high / 32 + 1) {
        uint64_t span = low + (high - low) / 2;
        if (!plan_by_gap(search->wanted, UINT64_MAX, span, &search->candidate))
            return false;
        *(search->candidate.count <= calls ? &high : &low) = span;
        search->candidate.count = 0;
    }
    struct tariff fewest_calls = {.per_call = 1};
    return keep_if_faster(search,
                          plan_cheapest(search->wanted, fewest_calls, high, &search->candidate));
}

bool plan_fastest(const struct ranges *wanted, const struct coalesce_rule *rule,
                  struct ranges *reads) {
    if (wanted->count == 0)
        return true;
    uint64_t extent = wanted->items[wanted->count - 1].end - wanted->items[0].start;
    struct plan_search search = {.wanted = wanted,
                                 .rule = rule,
                                 .widest = min_u64(extent, rule->max_span),
                                 .shortest = UINT64_MAX,
                                 .best_seconds = INFINITY};
    for (size_t i = 0; i < wanted->count; i++)
        search.shortest = min_u64(search.shortest, range_size(wanted->items[i]));

    bool ok = try_thresholds(&search) && try_least_work(&search);
    size_t slots = slots_of(rule);
    for (size_t waves = 1; ok && waves <= MOST_WAVES && waves * slots < wanted->count; waves++)
        ok = try_fitting(&search, waves * slots);
    ok = ok && plan_apart(&search.best, reads);
    array_free(&search.candidate);
    array_free(&search.best);
    return ok;
}
