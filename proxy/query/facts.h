/* What an answer says besides its body. The server sends it as headers, and commands say it on
 * standard error. */
#pragma once

#include "lake/hudi/prune/pruner.h"
#include "proxy/query/hint.h"

/* A pointer is NULL where it does not apply. */
struct answer_facts {
    const struct table *table;
    const struct projection_usage *projections;
    const uint64_t *pruned;          /* For each enum prune_step. */
    const struct selector *selector; /* The keys that were asked for. */
    const struct key_tally *tally;   /* Those that were found. */
    bool are_candidates;             /* They were not ruled out, which is less than found. */
    struct key_hint hint;
    enum { SYNC_UNCHECKED, SYNC_HOLDS, SYNC_BROKEN } sync;
};

/* Receives one header. The name is a constant, and the value lasts only during the call. */
struct header_sink {
    void (*add)(struct header_sink *, const char *name, const char *value);
};

/* Gives the x-keyhole-* headers that stand for the facts. */
void facts_to_headers(const struct answer_facts *facts, struct header_sink *sink);

/* The words that headers, the ledger and commands share. */
const char *listing_source_word(enum listing_source source);
const char *projection_outcome_word(enum projection_outcome outcome);
const char *prune_step_word(enum prune_step step);
