/* Questions about a whole Hudi table, asked by its base path: `hudi=partitions`, `files`,
 * `locate`, `records` and `sync`. */
#pragma once

#include "lake/projection/layout.h"
#include "seek/answer.h"

struct table_options {
    uint64_t timeline_ttl; /* How long a snapshot is used without listing, in ns. */
    const char *url;       /* The base path as answers print it, with no final slash. */
    struct projection_store projections;
};

/* Whether the parameters hold `hudi`, which turns a GET into a table query. */
bool table_is_asked(const struct params *params);

/* Borrows the store, the question and what the options point to. Release with answer_free().
 * The caller has checked that the whole base path is in the client's scope. */
struct answer *table_query_start(struct store *store, const struct question *question,
                                 const struct table_options *options, struct err *err);
