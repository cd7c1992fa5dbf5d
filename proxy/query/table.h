/* Questions about a whole Hudi table, asked by its base path: `hudi=partitions`, `files`,
 * `locate`, `records` and `sync`. */
#pragma once

#include "lake/hudi/table.h"
#include "proxy/query/answer.h"

/* Whether the parameters hold `hudi`, which turns a GET into a table query. */
bool table_is_asked(const struct params *params);

/* Borrows the store, the question and what the options point to. Release with answer_free().
 * The caller has checked that the whole base path is in the client's scope. */
struct answer *table_query_start(struct store *store, const struct question *question,
                                 const struct table_options *options, struct err *err);
