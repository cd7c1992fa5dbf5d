/* The store that one request reads through: its handles, scope and meter over the shared fetch. */
#pragma once

#include "base/map.h"
#include "proxy/auth/clients.h"
#include "proxy/fetch/requester.h"

struct session {
    struct store store;
    struct requester requester;
    const struct client *client; /* Whose scope binds every read; NULL for no limit. */

    struct map handles;
    struct handle *first;           /* The first object that it named. */
    struct bill_round decoded_hits; /* A run of them that is not on the bill yet. */
    struct arena arena;
};

/* It starts as a store for an event loop. It borrows its arguments and must not move. */
void session_init(struct session *session, struct fetch *fetch, struct loop *loop,
                  struct bill *bill, uint64_t arrived);
void session_free(struct session *session);

/* From now on it runs on threads that may block. */
static inline void session_allow_blocking(struct session *session) {
    session->store.work_left = UINT64_MAX;
}

/* Forgets its objects and lets go of their bytes. Free what used the store first. */
void session_reset(struct session *session);

/* Asks the origin about each version that came from the cache on trust and that no read has
 * confirmed since. An answer, or an error that depends on content, counts only after this. */
bool session_confirm(struct session *session, struct err *err);

/* The client seems to know another version of the first object than the cache does. This asks the
 * origin, unless the request already has, and fails with ERR_CHANGED if the client was right. */
bool session_doubt(struct session *session, struct err *err);

/* Its objects turned out damaged, perhaps on the way here: the next request must read them anew. */
void session_distrust(struct session *session);

/* From any thread: what waits, and all that would, fails with ERR_CANCELLED. */
void session_cancel(struct session *session);

/* False, with ERR_CANCELLED, after that. */
bool session_is_wanted(const struct session *session, struct err *err);
