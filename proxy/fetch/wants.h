/* A store's wants as jobs. */
#pragma once

#include "proxy/fetch/requester.h"

/* As store_read() and store_plan(). */
bool wants_read(struct requester *requester, struct want *wants, size_t count, bool may_block,
                struct err *err);
bool wants_plan(const struct requester *requester, const struct want *wants, size_t count,
                struct ranges *reads, struct err *err);
