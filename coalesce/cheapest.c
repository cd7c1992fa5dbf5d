/* The cheapest plan, exactly.
 *
 * Without a span limit each hole could be judged alone. With one, a cut in one place moves the
 * cuts after it, so this is a dynamic programme: the best plan for the first j ranges is the best
 * plan for the first i, plus one read of ranges i to j - 1. Which i is best does not depend on j,
 * except that the span limit rules out the early ones: a minimum over a sliding window. */
#include <math.h>

#include "coalesce/planners.h"

/* Prices are decimal fractions, which doubles only approximate. Charges that differ by less than
 * this share are equal on paper. */
static const double ROUNDING = 1e-13;

/* The best plan for the ranges before some range. It holds counts, not a charge, so that rounding
 * cannot build up over a million ranges. */
struct prefix {
    uint64_t calls;
    uint64_t skipped; /* Bytes before that range which the plan does not read. */
    size_t last_read; /* The range at which its last read starts. */
};

static double difference(uint64_t a, uint64_t b) {
    return a >= b ? (double)(a - b) : -(double)(b - a);
}

/* Which is the better start for a read, wherever that read ends? */
static bool is_better(const struct prefix *a, const struct prefix *b, struct tariff tariff) {
    double paid = difference(a->calls, b->calls) * tariff.per_call;
    double saved = difference(a->skipped, b->skipped) * tariff.per_byte;
    if (fabs(paid - saved) > fabs(paid) * ROUNDING)
        return paid < saved;
    return a->skipped != b->skipped ? a->skipped > b->skipped : a->calls < b->calls;
}

/* Fills in best[1] to best[count]. `window` holds the starts still worth trying, best first. */
static void solve(const struct ranges *wanted, struct tariff tariff, uint64_t max_span,
                  struct prefix *best, size_t *window) {
    const struct range *ranges = wanted->items;
    size_t front = 0, back = 0;
    best[0] = (struct prefix){.skipped = ranges[0].start};
    for (size_t last = 0; last < wanted->count; last++) {
        while (back > front && is_better(&best[last], &best[window[back - 1]], tariff))
            back--;
        window[back++] = last;
        /* A range on its own is allowed whatever its length. */
        while (back - front > 1 && ranges[last].end - ranges[window[front]].start > max_span)
            front++;

        size_t first = window[front];
        uint64_t hole = last + 1 < wanted->count ? ranges[last + 1].start - ranges[last].end : 0;
        best[last + 1] = (struct prefix){best[first].calls + 1, best[first].skipped + hole, first};
    }
}

static bool append_reads(const struct ranges *wanted, const struct prefix *best,
                         struct ranges *reads) {
    size_t calls = best[wanted->count].calls;
    if (!array_reserve(reads, calls))
        return false;
    reads->count += calls;
    size_t at = reads->count;
    for (size_t end = wanted->count; end > 0; end = best[end].last_read)
        reads->items[--at] =
            (struct range){wanted->items[best[end].last_read].start, wanted->items[end - 1].end};
    return true;
}

bool plan_cheapest(const struct ranges *wanted, struct tariff tariff, uint64_t max_span,
                   struct ranges *reads) {
    if (wanted->count == 0)
        return true;
    struct prefix *best = calloc(wanted->count + 1, sizeof *best);
    size_t *window = calloc(wanted->count, sizeof *window);
    bool ok = best && window;
    if (ok) {
        solve(wanted, tariff, max_span, best, window);
        ok = append_reads(wanted, best, reads);
    }
    free(window);
    free(best);
    return ok;
}
