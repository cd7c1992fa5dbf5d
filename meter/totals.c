#include "meter/totals.h"

#include <math.h>

static inline void combine(struct totals *a, struct totals *b,
                           void (*each)(uint64_t *, uint64_t *)) {
    each(&a->requests, &b->requests);
    each(&a->bytes_sent, &b->bytes_sent);
    each(&a->bytes_logged, &b->bytes_logged);
    each(&a->tally.retries, &b->tally.retries);
#define X(field, header) each(&a->tally.field, &b->tally.field);
    TALLY_COUNTERS(X)
#undef X
    for (int kind = 0; kind < CALL_KINDS; kind++)
        each(&a->tally.calls_by_kind[kind], &b->tally.calls_by_kind[kind]);
}

static void add(uint64_t *sum, uint64_t *more) {
    *sum += *more;
}

static void take(uint64_t *whole, uint64_t *part) {
    *part = min_u64(*part, *whole);
    *whole -= *part;
}

void totals_add(struct totals *sum, const struct totals *more) {
    struct totals copy = *more;
    combine(sum, &copy, add);
}

void totals_take(struct totals *whole, struct totals *part) {
    combine(whole, part, take);
}

double totals_usd(const struct totals *totals, const struct prices *prices) {
    const uint64_t *calls = totals->tally.calls_by_kind;
    double per_1000 = (double)(calls[CALL_GET] + calls[CALL_HEAD]) * prices->get_per_1000 +
                      (double)calls[CALL_LIST] * prices->list_per_1000 +
                      (double)calls[CALL_WRITE] * prices->put_per_1000;
    double per_gb = (double)totals->tally.bytes_transferred * prices->per_gb +
                    (double)(totals->bytes_sent - totals->bytes_logged) * prices->client_per_gb;
    return per_1000 / 1000 + per_gb / (double)GIB;
}

double totals_amplification(const struct totals *totals) {
    const struct tally *tally = &totals->tally;
    if (tally->bytes_selected == 0)
        return NAN;
    return (double)(tally->bytes_transferred - totals->bytes_logged) /
           (double)tally->bytes_selected;
}
