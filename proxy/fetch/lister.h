/* Whole listings from the origin, on a thread that may block. */
#pragma once

#include "proxy/fetch/requester.h"

/* As store_list(). Each round trip brings the next page of many listings. */
bool lister_run(struct requester *requester, struct listing *listings, size_t count,
                struct arena *arena, struct err *err);
