#include "meter/totals.h"

#include <math.h>

static inline void combine(struct totals *a, struct totals *b,
                           void (*each)(uint64_t *, uint64_t *)) {
    each(&a->requests, &b->requests);
    each(&a->bytes_sent, &b->bytes_sent);
    each(&a->bytes_logged, &b->bytes_logged);
    each(&a->fees, &b->fees);
    each(&a->tally.bytes_uploaded, &b->tally.bytes_uploaded);
    each(&a->tally.retries, &b->tally.retries);
#define X(field, header) each(&a->tally.field, &b->tally.field);
    TALLY_COUNTERS(X)
#undef X
#define X(field, member) each(&a->tally.member, &b->tally.member);
    CHARGE_COUNTERS(X)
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

static uint64_t unbilled_of_kind(const struct tally *tally, int kind, enum store_kind store) {
    uint64_t refused = store == STORE_GCS ? tally->refused_calls[kind] : 0;
    return min_u64(tally->free_calls[kind] + refused, tally->calls_by_kind[kind]);
}

uint64_t tally_unbilled(const struct tally *tally, enum store_kind store) {
    uint64_t unbilled = 0;
    for (int kind = 0; kind < CALL_KINDS; kind++)
        unbilled += unbilled_of_kind(tally, kind, store);
    return unbilled;
}

double totals_usd(const struct totals *totals, const struct prices *prices) {
    const struct tally *tally = &totals->tally;
    double billed[CALL_KINDS];
    for (int kind = 0; kind < CALL_KINDS; kind++)
        billed[kind] =
            (double)(tally->calls_by_kind[kind] - unbilled_of_kind(tally, kind, prices->store));
    double per_1000 = (billed[CALL_GET] + billed[CALL_HEAD]) * prices->get_per_1000 +
                      billed[CALL_LIST] * prices->list_per_1000 +
                      billed[CALL_WRITE] * prices->put_per_1000;
    double per_gb = (double)tally->bytes_transferred * prices->per_gb +
                    (double)tally->bytes_uploaded * prices->upload_per_gb +
                    (double)(totals->bytes_sent - totals->bytes_logged) * prices->client_per_gb;
    return per_1000 / 1000 + per_gb / (double)GIB + (double)totals->fees / 1e9;
}

double totals_amplification(const struct totals *totals) {
    const struct tally *tally = &totals->tally;
    if (tally->bytes_selected == 0)
        return NAN;
    return (double)(tally->bytes_transferred - totals->bytes_logged) /
           (double)tally->bytes_selected;
}
