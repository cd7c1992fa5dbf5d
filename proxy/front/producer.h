/* Runs a lookup or a table query, and collects its answer a part at a time. One thread at a time:
 * the loop while the session may not block, then any worker. */
#pragma once

#include "proxy/fetch/session.h"
#include "proxy/front/encoder.h"
#include "proxy/query/answer.h"

struct producer {
    /* Set by the owner; the rest starts zeroed. */
    struct session session;
    struct question question;
    struct table_options table; /* What the question points to. */
    const char *if_match;       /* Of the HFile, or NULL. */
    bool may_encode;
    bool needs_whole; /* A virtual object is all of its answer or an error. */

    struct answer *answer;
    struct encoder encoder;
    struct text part;
    bool is_last_part;
    unsigned restarts;
};

/* Makes the first part, which is all of an answer of up to 8 MiB. If an object changes meanwhile
 * it starts again. After a failure it holds nothing, and may be called once more. */
bool producer_begin(struct producer *producer, struct err *err);

/* The HFile that a lookup reads, once it is known. NULL for a table. */
struct version *producer_source(const struct producer *producer);

/* Replaces the part with the next. */
bool producer_continue(struct producer *producer, struct err *err);

/* After the last part: lets go of the blocks behind it, which a slow client need not hold. */
void producer_keep_only_part(struct producer *producer);

/* Lets go of everything, so that it can begin again. */
void producer_reset(struct producer *producer);

void producer_free(struct producer *producer);
