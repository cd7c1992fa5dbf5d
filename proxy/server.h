/* The running proxy. It installs no signal handlers: its owner calls these from one thread. */
#pragma once

#include "meter/bill.h"
#include "proxy/config.h"

struct kept_projection;
struct server;

/* Hears of every request once its last origin call has ended, on any thread. Must not block. */
struct bill_listener {
    void (*settled)(void *context, const struct bill *);
    void *context;
};

/* Listens and serves on threads of its own. Borrows `config`. `listener` may be NULL. */
struct server *server_start(const struct server_config *config,
                            const struct bill_listener *listener, struct err *err);

const char *server_url(const struct server *server); /* With the real port, if 0 was asked for. */

/* One sentence: where it listens, which origin, whose credentials. */
const char *server_describe(const struct server *server);

/* Has it build these projections and keep them fresh until it stops. Call it once at most, and only
 * with a store of projections. Borrows `projections`. */
bool server_keep_projections(struct server *server, const struct kept_projection *projections,
                             size_t count, struct err *err);

/* Reads the clients file again and reopens the ledger. A failure is logged and changes nothing. */
void server_reload(struct server *server);

/* Finishes running requests, settles their bills, flushes the ledger and frees the server. */
void server_stop(struct server *server);
