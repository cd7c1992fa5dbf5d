/* Lookups in one HFile: a question in, an answer in one of the five formats out. */
#pragma once

#include "proxy/query/answer.h"

/* Whether the parameters hold a selector, which turns a GET into a lookup. */
bool lookup_is_asked(const struct params *params);

/* Borrows the store and the question. Release with answer_free(). */
struct answer *lookup_start(struct store *store, const struct question *question, struct err *err);
