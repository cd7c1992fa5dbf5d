/* What one request cost. The request and each origin call charged to it hold a reference; the
 * bill is settled when the last of them lets go. */
#pragma once

#include <stdatomic.h>

#include "base/arena.h"
#include "base/range.h"
#include "meter/billing.h"

/* The `op` of work that no client asked for. It counts in calls and dollars, not as a request. */
#define BACKGROUND_OP "Background"

/* X(field, response header). The ledger spells them as the fields are spelled. */
#define TALLY_COUNTERS(X)                                                                          \
    X(calls, "x-keyhole-calls")                                                                    \
    X(bytes_transferred, "x-keyhole-bytes-transferred")                                            \
    X(bytes_selected, "x-keyhole-bytes-selected")                                                  \
    X(bytes_cached, "x-keyhole-bytes-cached")                                                      \
    X(bytes_disk, "x-keyhole-bytes-disk")                                                          \
    X(bytes_gap, "x-keyhole-bytes-gap")                                                            \
    X(bytes_ahead, "x-keyhole-bytes-ahead")                                                        \
    X(bytes_index, "x-keyhole-bytes-index")                                                        \
    X(bytes_wasted, "x-keyhole-bytes-wasted")                                                      \
    X(blocks, "x-keyhole-blocks")

/* X(kind, field): the parts of `calls`. */
#define CALL_COUNTERS(X)                                                                           \
    X(CALL_GET, calls_get)                                                                         \
    X(CALL_HEAD, calls_head)                                                                       \
    X(CALL_LIST, calls_list)                                                                       \
    X(CALL_WRITE, calls_write)

/* X(field, member of struct tally): the parts of those that not every store bills. */
#define CHARGE_COUNTERS(X)                                                                         \
    X(free_get, free_calls[CALL_GET])                                                              \
    X(free_head, free_calls[CALL_HEAD])                                                            \
    X(free_list, free_calls[CALL_LIST])                                                            \
    X(free_write, free_calls[CALL_WRITE])                                                          \
    X(refused_get, refused_calls[CALL_GET])                                                        \
    X(refused_head, refused_calls[CALL_HEAD])                                                      \
    X(refused_list, refused_calls[CALL_LIST])                                                      \
    X(refused_write, refused_calls[CALL_WRITE])

/* A bill's counters at one moment. */
struct tally {
#define X(field, header) uint64_t field;
    TALLY_COUNTERS(X)
#undef X
    uint64_t calls_by_kind[CALL_KINDS];
    uint64_t free_calls[CALL_KINDS], refused_calls[CALL_KINDS]; /* See enum charge. */
    uint64_t bytes_uploaded; /* Of writes that the origin accepted. */
    uint64_t retries; /* Calls beyond each read's first: retries, hedges, redirects, re-sends. */
};

/* One round of reading from one object: enough to replay it under another plan or cache. */
struct bill_round {
    const char *bucket;
    const char *key;
    uint64_t object_size; /* UINT64_MAX if unknown. */
    enum purpose why;
    bool cacheable;        /* A cache may keep these bytes. */
    bool planned;          /* The reads came from the planner; a relayed request's did not. */
    struct ranges wanted;  /* All normalized. */
    struct ranges missing; /* Wanted but not at hand: what the planner was given. */
    struct ranges read;    /* What this request paid for. */
};

/* The use that received bytes were put to. Whatever is left of them was wasted. */
struct bill_use {
    uint64_t selected; /* Chosen, whether or not it has been read yet. */
    uint64_t blocks;
    uint64_t cached;  /* Selected bytes that were at hand, or that another request paid for. */
    uint64_t disk;    /* The part of `cached` that came from the disk cache. */
    uint64_t fetched; /* Selected bytes that this request paid for. */
    uint64_t gap, ahead, index;
};

struct bill {
    /* Any thread, through the bill_count_ functions. */
    atomic_uint references;
    _Atomic uint64_t calls[CALL_KINDS], free_calls[CALL_KINDS], refused_calls[CALL_KINDS];
    _Atomic uint64_t retries;
    _Atomic uint64_t transferred, uploaded;

    /* Only the thread that runs the request touches the rest. Strings are constants or live in
     * `arena`, and are NULL when they do not apply. */
    struct bill_use use;
    bool keeps_rounds;
    struct {
        ARRAY_OF(struct bill_round);
    } rounds;

    char id[24];
    uint64_t time;     /* Of arrival, in nanoseconds since 1970. */
    uint64_t duration; /* Until the response ended. */
    const char *op;    /* GetObject, HeadObject, ListObjectsV2, Lookup, Table and so on. */
    const char *bucket, *key;
    const char *listing; /* See bill_describe_listing(). */
    const char *client, *remote, *user_agent, *referer, *tag;
    const char *source, *projection; /* A table query's x-keyhole-source and -projection. */
    const char *projection_reason;   /* Why a projection is disabled. */
    unsigned status;                 /* 499 if the client left before the headers. */
    bool complete;                   /* The whole response was sent. */
    uint64_t object_size;            /* UINT64_MAX if unknown. */
    uint64_t bytes_sent;
    bool is_stale; /* --max-staleness or --stale-if-error allowed the answer, which is `age` old. */
    uint64_t age;

    void (*settle)(void *context, const struct bill *); /* Called once, on any thread. */
    void *settle_context;
    struct arena arena;
};

struct bill *bill_new(void); /* With one reference. NULL when memory runs out. */

/* The same for background work, which has no response: it lasts until the bill is settled. `task`
 * is a constant that says what the work is, and becomes the tag. */
struct bill *bill_new_background(const char *task, const char *bucket, const char *key);
bool bill_is_background(const struct bill *bill);

struct bill *bill_retain(struct bill *bill);
void bill_release(struct bill *bill); /* Accepts NULL. */

void bill_count_call(struct bill *bill, enum call_kind kind, bool is_retry);
void bill_count_bytes(struct bill *bill, uint64_t received);
void bill_count_upload(struct bill *bill, uint64_t size);

/* Says how a call that has been counted is charged. At most once for each call. */
void bill_count_charge(struct bill *bill, enum call_kind kind, enum charge charge);

/* Notes the parameters that tell a listing from others of the same prefix, as `a=1&b=2`. */
void bill_describe_listing(struct bill *bill, const struct params *query);
bool is_page_parameter(struct bytes name); /* Whether it is one of those. */

/* Copies the round, if the bill keeps them. */
void bill_add_round(struct bill *bill, const struct bill_round *round);

/* The request starts again: everything received so far was wasted. */
void bill_discard(struct bill *bill);

/* The response has no body, so nothing is selected. What was read may serve a later request. */
void bill_unselect(struct bill *bill);

struct tally bill_tally(const struct bill *bill);
