/* Keeps libmicrohttpd from parsing a query that keyhole parses itself.
 *
 * The library indexes every parameter in the connection's fixed memory, which a lookup of a few
 * hundred keys would overflow, and it has no option to leave the query alone. More memory is no
 * remedy, because it clears all of it for each request. So the query is cut out of the library's
 * buffer, although that is handed over as const. */
#pragma once

#include <stdbool.h>

/* Whether the library that is loaded allows the cut: its URI callback must get the very buffer
 * that it then parses, and offers to its unescape callback as writable. The first call finds out
 * with a request over a socket pair, and warns the operator if not. Any thread may call it. */
bool query_may_be_cut(void);

/* Call it only from the URI callback, on that callback's target, and if query_may_be_cut(). */
void cut_query(const char *target);
