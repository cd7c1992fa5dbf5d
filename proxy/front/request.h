/* One HTTP request, from its first line to its end. It lives on its front's loop. */
#pragma once

#include "proxy/admission/admission.h"
#include "proxy/auth/verify.h"
#include "proxy/front/front.h"
#include "proxy/http/headers.h"

struct request;

/* What answers a request. The router installs one, and each calls response_send() in the end. */
struct handler_ops {
    /* Takes what it can from the front of `*body`. If it leaves some, the client waits until
     * request_wake(). NULL drops the body. */
    void (*receive)(struct request *, struct bytes *body);
    void (*start)(struct request *); /* The whole request has arrived. */
    /* Fills `out` for response_begin_stream(). 0 makes the client wait until request_wake(). */
    size_t (*read)(struct request *, uint8_t *out, size_t room);
    /* The response is over or the client has gone. Frees the handler's state, now or later. */
    void (*end)(struct request *);
};

#define READ_END (SIZE_MAX - 1)
#define READ_FAILED SIZE_MAX /* Closes the connection short of a whole body. */

/* The headers that most requests are routed by; NULL where absent. Valid until the handler's end.
 */
struct known_headers {
    const char *host, *range, *if_range, *accept_encoding, *content_type, *expect;
    const char *content_length, *user_agent, *referer, *tag;
    struct conditions conditions;
    bool is_private; /* SSE-C or another header that the origin must see on every read. */
};

struct request {
    struct front *front;
    struct MHD_Connection *connection;
    struct bill *bill;
    struct arena *arena; /* The bill's, and so it holds everything below. */
    uint64_t arrived;

    const char *method;
    bool is_head;
    struct bytes target; /* As sent. */
    struct bytes path;   /* Decoded. */
    const char *bucket;  /* "" for the service. */
    const char *key;     /* "" for a bucket. For a virtual object, its source's. */
    struct params query;
    struct params virtual_query;
    bool is_virtual;
    struct known_headers headers;
    struct params all_headers; /* See request_headers(). */

    struct clients *clients;
    const struct client *client; /* NULL if signatures are not checked. */

    const struct handler_ops *handler;
    void *state; /* The handler's. */

    /* The response, for response.c and the front. */
    struct MHD_Response *response;
    struct text error_body;
    uint64_t buffered_length;
    bool is_answered; /* response_send() was called. */
    bool is_broken;   /* The connection must be closed: the client left, or memory ran out. */

    /* The front's. */
    bool is_routed, is_started, is_suspended, is_queued, is_over;
    uint64_t body_dropped;
    unsigned holds;

    /* See request_admit(). */
    struct ticket ticket;
    void (*when_admitted)(struct request *);
};

struct request *request_new(struct front *front, struct MHD_Connection *connection,
                            const char *target);

/* Keeps the request, though not its connection, beyond its end: for work on another thread. */
void request_hold(struct request *request);
void request_release(struct request *request);

/* Lets a waiting client go on: there is a response, more of its body, or room for its upload. */
void request_wake(struct request *request);

static inline struct fetch *request_fetch(const struct request *request) {
    return request->front->proxy->fetch;
}

static inline const struct server_config *request_config(const struct request *request) {
    return request->front->proxy->config;
}

/* Allocates a handler's zeroed state and installs both. From then on its `end` is certain. */
void *request_install(struct request *request, const struct handler_ops *handler, size_t size,
                      struct err *err);

/* Asks admission for a worker or for `bytes` of memory. True if it may go on at once. Otherwise the
 * request should hold as little as it can: `later` is called when it may go on, or it is answered
 * with a refusal. What it was given is given back when it ends. */
bool request_admit(struct request *request, enum demand demand, uint64_t bytes,
                   void (*later)(struct request *));

/* The demand for a transfer that needs this much. */
static inline enum demand demand_for_transfer(uint64_t bytes) {
    return bytes <= SMALL_TRANSFER ? DEMAND_SMALL_TRANSFER : DEMAND_LARGE_TRANSFER;
}
