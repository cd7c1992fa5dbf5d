/* Questions about the CSV files under a prefix: `dataset=rows` and `dataset=schema`. */
#pragma once

#include "proxy/query/answer.h"

/* answer_start() for QUERY_DATASET. */
struct answer *dataset_query_start(struct store *store, const struct question *question,
                                   struct err *err);
