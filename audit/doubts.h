/* What a log leaves unknown about a price, and what the audit assumes instead. */
#pragma once

#include "audit/logs/record.h"

struct doubt_text {
    const char *kind; /* A stable name, for programs. */
    const char *note;
};

extern const struct doubt_text doubt_texts[DOUBTS];

/* Adds the doubts that depend on the prices, and drops the fees that they do not cover. */
void record_fit_to_prices(struct log_record *record, const struct prices *prices);
