/* Lookups in one HFile: a question in, an answer in one of the five formats out. */
#pragma once

#include "proxy/query/answer.h"

/* answer_start() for QUERY_LOOKUP. */
struct answer *lookup_start(struct store *store, const struct question *question, struct err *err);
