/* One round trip: gathers what is at hand, waits for the rest, and settles the jobs. */
#pragma once

#include "proxy/fetch/flights.h"

enum round_state { ROUND_FAILED, ROUND_READY, ROUND_NEEDS_ORIGIN };

/* Takes no lock but the cache's. After ROUND_NEEDS_ORIGIN, go on with flights_join(). */
enum round_state round_gather(struct waiter *round, struct err *err);

/* After ROUND_READY, or after flights_leave(). */
bool round_settle(struct waiter *round, struct err *err);

/* All of it on a thread that may block, or else ERR_WOULD_BLOCK if the origin is needed. */
bool round_run(struct requester *requester, struct job *jobs, size_t count, bool may_block,
               struct err *err);
