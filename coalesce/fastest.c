/* The plan expected to finish first.
 *
 * The break-even hole, latency times bandwidth, is right only for one connection. While slots are
 * free, separate reads wait out their latencies side by side, and merging only lengthens the
 * longest. Past that, the number of waves matters most. No one rule covers both, so several kinds
 * of plan are made and timed against a model of the origin. */
#include <math.h>

#include "coalesce/planners.h"

/* What the connections share, and so take turns at: the CPU that a call takes here, and a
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

struct contest {
    const struct ranges *wanted;
    const struct coalesce_rule *rule;
    uint64_t widest;   /* No read can span more. */
    uint64_t shortest; /* No read can span less. */
    struct ranges entrant, leader;
    double leader_seconds;
};

/* Times the plan in `entrant`, and leaves that empty for the next. */
static bool judge(struct contest *contest, bool was_planned) {
    if (!was_planned)
        return false;
    double seconds = coalesce_expected_seconds(&contest->entrant, contest->rule);
    if (seconds < contest->leader_seconds) {
        struct ranges beaten = contest->leader;
        contest->leader = contest->entrant;
        contest->leader_seconds = seconds;
        contest->entrant = beaten;
    }
    contest->entrant.count = 0;
    return true;
}

static bool try_thresholds(struct contest *contest) {
    bool ok = judge(contest, plan_apart(contest->wanted, &contest->entrant));
    for (uint64_t gap = contest->widest; ok; gap = gap > KIB ? gap / 4 : 0) {
        ok = judge(contest, plan_by_gap(contest->wanted, gap, contest->widest, &contest->entrant));
        if (gap == 0)
            break;
    }
    return ok;
}

/* The least total work, under ever shorter spans that spread it more evenly over the slots. */
static bool try_least_work(struct contest *contest) {
    struct link_speed speed = link_speed_or_typical(contest->rule->speed);
    double slots = (double)slots_of(contest->rule);
    struct tariff work = {speed.latency / slots + SHARED.per_call,
                          1 / speed.bytes_per_second / slots + SHARED.per_byte};
    bool ok = true;
    for (uint64_t span = contest->widest; ok && span > contest->shortest; span /= 2)
        ok = judge(contest, plan_cheapest(contest->wanted, work, span, &contest->entrant));
    return ok;
}

/* The shortest reads of which there are no more than `calls`, to within a few percent. */
static bool try_fitting(struct contest *contest, size_t calls) {
    uint64_t low = 0, high = contest->widest;
    while (high - low > high / 32 + 1) {
        uint64_t span = low + (high - low) / 2;
        if (!plan_by_gap(contest->wanted, UINT64_MAX, span, &contest->entrant))
            return false;
        *(contest->entrant.count <= calls ? &high : &low) = span;
        contest->entrant.count = 0;
    }
    struct tariff fewest_calls = {.per_call = 1};
    return judge(contest, plan_cheapest(contest->wanted, fewest_calls, high, &contest->entrant));
}

bool plan_fastest(const struct ranges *wanted, const struct coalesce_rule *rule,
                  struct ranges *reads) {
    if (wanted->count == 0)
        return true;
    uint64_t extent = wanted->items[wanted->count - 1].end - wanted->items[0].start;
    struct contest contest = {.wanted = wanted,
                              .rule = rule,
                              .widest = min_u64(extent, rule->max_span),
                              .shortest = UINT64_MAX,
                              .leader_seconds = INFINITY};
    for (size_t i = 0; i < wanted->count; i++)
        contest.shortest = min_u64(contest.shortest, range_size(wanted->items[i]));

    bool ok = try_thresholds(&contest) && try_least_work(&contest);
    size_t slots = slots_of(rule);
    for (size_t waves = 1; ok && waves <= MOST_WAVES && waves * slots < wanted->count; waves++)
        ok = try_fitting(&contest, waves * slots);
    ok = ok && plan_apart(&contest.leader, reads);
    array_free(&contest.entrant);
    array_free(&contest.leader);
    return ok;
}
