/* Where objects come from: S3, or a folder that answers as S3 would. A call is one attempt; only
 * fetch/transfer.c makes them, so that all are counted. A call belongs to one loop. */
#pragma once

#include "base/params.h"
#include "meter/bill.h"
#include "proxy/config.h"
#include "proxy/event/loop.h"
#include "proxy/http/address.h"
#include "proxy/http/s3_xml.h"

#define LENGTH_UNKNOWN UINT64_MAX

/* What a call receives at a time, unless it asks for another amount. */
#define USUAL_STEP (256 * KIB)

/* For a folder origin, the bucket that is the folder itself. Clients cannot name it. */
#define ROOT_BUCKET "."

#define UPLOAD_WAIT (SIZE_MAX - 1) /* Nothing yet; the call asks again after a resume_upload. */
#define UPLOAD_FAILED SIZE_MAX     /* Cuts the request short. */

/* A request body, pulled as the origin takes it. */
struct upload {
    uint64_t size;
    const char *payload_hash; /* For the signature. */
    size_t (*read)(struct upload *, uint8_t *out, size_t room);
};

struct origin_request {
    const char *method;
    const char *bucket; /* "" for ListBuckets. */
    const char *key;    /* "" for a request to the bucket. */
    struct params query;
    struct params headers; /* Names in lower case. */
    struct upload *upload; /* NULL without a body. */
    uint64_t step;         /* The most that is received at a time. 0 for USUAL_STEP. */
    /* For a retry or a hedge: the `remote` of the call before. It then gets a new connection, to
     * another address if there is one. */
    struct address_text avoid;
};

static inline uint64_t step_of(const struct origin_request *request) {
    return request->step ? request->step : USUAL_STEP;
}

/* Valid until the call's `done` returns. */
struct reply {
    unsigned status;
    struct params headers;
    uint64_t length; /* Content-Length, or LENGTH_UNKNOWN. */
};

struct call_listener;

/* None of these comes before origin_call() returns, or after `done` or a cancel. */
struct call_events {
    void (*sent)(struct call_listener *); /* Again, if the request is sent again. */
    void (*uploaded)(struct call_listener *);
    void (*head)(struct call_listener *, const struct reply *);
    void (*body)(struct call_listener *, struct bytes);
    /* `failure` is NULL after a whole reply of any status. ERR_ORIGIN is worth another try. */
    void (*done)(struct call_listener *, const struct err *failure);
};

struct call_listener {
    const struct call_events *events;
};

struct call;

struct call_ops {
    void (*pause)(struct call *, bool paused); /* A little more of the body may still come. */
    /* Unlike the others, it gives the events of what has arrived before it returns, so it must not
     * be called inside one. It may give none, and may be NULL. */
    void (*poll)(struct call *);
    void (*resume_upload)(struct call *);
    void (*cancel)(struct call *); /* Allowed inside an event too. */
};

/* It frees itself after `done` or a cancel. */
struct call {
    const struct call_ops *ops;
    struct address_text remote; /* Where it was sent. Empty before that, and for a folder. */
};

struct origin;

struct origin_ops {
    struct call *(*call)(struct origin *, struct loop *, const struct origin_request *,
                         struct call_listener *, struct err *);
    /* Learns from an error reply: a bucket's region, or that credentials have expired.
     * True if the same request would now fare better. May be NULL. */
    bool (*learn)(struct call *, const struct reply *, const struct s3_error *);
    /* The remedy, if the error is about keyhole's own settings and not the client's request.
     * Otherwise NULL. May be NULL. */
    const char *(*advise)(struct call *, const struct s3_error *);
    void (*stop)(struct origin *); /* Ends its own threads, while the loops still run. */
    void (*free)(struct origin *); /* After the loops have stopped. */
};

struct origin {
    const struct origin_ops *ops;
    const char *description; /* For the start-up line. */
    const char *identity;    /* The whole URL or path, under which objects have their names. */
    const char *endpoint;    /* NULL for a folder. */
    const char *folder;      /* NULL for S3. */
};

/* Borrows its arguments. */
struct origin *origin_open(const struct origin_config *config, const struct loops *loops,
                           struct err *err);

/* The two kinds that origin_open() chooses between. A folder's subfolders are its buckets, and it
 * is read-only. */
struct origin *s3_origin_open(const struct origin_config *config, const struct loops *loops,
                              struct err *err);
struct origin *folder_origin_open(const struct origin_config *config, struct err *err);

/* Only `request->upload` and `listener` need outlive this function. */
static inline struct call *origin_call(struct origin *origin, struct loop *loop,
                                       const struct origin_request *request,
                                       struct call_listener *listener, struct err *err) {
    return origin->ops->call(origin, loop, request, listener, err);
}
