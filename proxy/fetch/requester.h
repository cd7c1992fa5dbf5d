/* One request, as the fetch layer sees it, and its handles on objects. */
#pragma once

#include <semaphore.h>

#include "proxy/fetch/fetch.h"
#include "proxy/fetch/version.h"
#include "seek/store.h"

struct requester {
    struct fetch *fetch;
    struct loop *loop; /* Where its calls run. */
    struct bill *bill;
    struct coalesce_rule rule;
    uint64_t arrived;

    const char *version_id;        /* NULL for the current version. */
    struct params private_headers; /* SSE-C and requester-pays. With any, it shares nothing. */
    bool may_use_stale_index;      /* It will confirm, before answering, what it took on trust. */
    bool may_be_stale;             /* --max-staleness applies to its client. */

    /* For a worker that waits. */
    sem_t wakeup;
    atomic_bool is_cancelled;
};

static inline bool requester_is_private(const struct requester *requester) {
    return requester->private_headers.count > 0;
}

/* As fetch_identify(), with the private headers. */
void requester_identify(const struct requester *requester, struct origin_request *request,
                        struct arena *arena);

/* Blocks until the next post of `wakeup`. False if the request has been cancelled. */
bool requester_sleep(struct requester *requester, struct err *err);

/* A request's hold on one object. */
struct handle {
    struct object object;
    struct bytes name;
    bool is_immutable;
    uint64_t largest_kept;   /* Its data is cached if it is no larger. 0 if that never is. */
    bool is_confirmed;       /* The version is known to be current enough for this request. */
    struct version *version; /* NULL until a read or the cache supplies it. */
    struct extents held;     /* What was read for anything but data. */
};

/* Whether the version has the ETag and size that the object is known to have, if any. */
bool version_fits_pin(const struct version *version, const struct object *object);

/* Whether the request may start from a cached version, confirmed or not. */
bool handle_may_use_cache(const struct handle *handle, const struct requester *requester);

/* Takes over the reference to a version, for a handle that has none. */
void handle_adopt(struct handle *handle, struct version *version);

/* Takes the cache's version of the object, if the handle has none and may use it. */
void handle_consult_cache(struct handle *handle, const struct requester *requester);

/* Takes the version that a read found. ERR_CHANGED if it is not the one that the handle has. */
bool handle_confirm(struct handle *handle, struct version *found, struct err *err);

void handle_release(struct handle *handle);

static inline struct handle *handle_of(struct object *object) {
    return CONTAINER_OF(object, struct handle, object);
}

#define err_changed(err)                                                                           \
    err_set((err), ERR_CHANGED, "the object kept changing while it was read: try again")
