/* Sums over requests, and their price. */
#pragma once

#include "meter/bill.h"
#include "meter/prices.h"

struct totals {
    uint64_t requests, bytes_sent; /* The client's side. */
    struct tally tally;            /* The origin's. */
    /* Transferred bytes known from an access log. They met no proxy, and their use is unknown. */
    uint64_t bytes_logged;
    uint64_t fees; /* In billionths of a dollar: what a log shows besides calls and bytes. */
};

void totals_add(struct totals *sum, const struct totals *more);

/* Cuts `part` down to what `whole` has, and moves it out of `whole`. */
void totals_take(struct totals *whole, struct totals *part);

/* The part of the calls that is free at this store. */
uint64_t tally_unbilled(const struct tally *tally, enum store_kind store);

double totals_usd(const struct totals *totals, const struct prices *prices);

/* Bytes transferred for each byte selected. NaN if none is known to have been selected. */
double totals_amplification(const struct totals *totals);
