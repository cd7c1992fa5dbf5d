/* One request to the origin, with its retries, redirects, hedge and timeout. Every origin call is
 * made here and counted on the transfer's bill. A transfer lives on one loop. */
#pragma once

#include "proxy/fetch/upstream.h"

/* Fewer bytes than this in one timeout count as silence, so a dripping origin fails too. */
enum { LEAST_PROGRESS = 4096 };

struct transfer;

/* `head` and `body` hear only of replies that are no refusal, and start over after a retry.
 * They return false to end the reply: with ERR_ORIGIN to have it retried, with another error to
 * fail, or with none because they have all that they need. */
struct transfer_events {
    bool (*head)(struct transfer *, const struct reply *, struct err *);
    bool (*body)(struct transfer *, struct bytes, struct err *);
    bool (*is_whole)(struct transfer *, struct err *); /* After the last byte. May be NULL. */
    /* The last event. `failure` is NULL on success. It may end and free the transfer. */
    void (*done)(struct transfer *, const struct err *failure);
    /* Before each retry, so that the request can be changed to ask for the rest. May be NULL. */
    void (*retrying)(struct transfer *);
};

struct attempt {
    struct call_listener listener;
    struct transfer *transfer;
    struct call *call; /* NULL when none is under way. */
    uint64_t sent_at;
};

struct transfer {
    /* The owner zeroes the transfer and sets these. All must last until transfer_end(). */
    const struct transfer_events *events;
    struct upstream *upstream;
    struct loop *loop;
    struct bill *bill;
    struct origin_request request;
    bool may_hedge;
    bool is_committed; /* Set once a reply's bytes are on their way to a client: no more retries. */

    /* During `done`: the origin's final error reply, or NULL if the failure is of another kind. */
    const struct reply *refusal;
    struct text refusal_body;

    /* Private. */
    struct attempt attempts[2]; /* The second is the hedge. */
    struct attempt *answering;
    const struct reply *reply;
    enum { REPLY_AWAITED, REPLY_DELIVERING, REPLY_REFUSING, REPLY_DRAINING } stage;
    enum call_kind kind;
    enum { PROBE_ALLOWED, PROBE_UNDER_WAY, PROBE_FRUITLESS } probe; /* See probe_for(). */
    unsigned calls, failures, redirects;
    uint64_t head_at, received, unreported, deadline;
    unsigned retry_price; /* Of the attempt under way. */
    uint64_t asked_delay; /* Before the next one, by the origin. */
    bool is_throttled, has_made_headway, is_paused;
    struct timer next_step, watchdog, hedge;
    struct err failure;
};

/* No event comes before it returns. */
void transfer_start(struct transfer *transfer);

/* Cancels it if it still runs, and frees what it holds. Accepts one that never started. */
void transfer_end(struct transfer *transfer);

/* The reply so far has been put to use, so a failure from here on is the first of a new series. */
void transfer_note_headway(struct transfer *transfer);

void transfer_pause(struct transfer *transfer, bool paused);
void transfer_resume_upload(struct transfer *transfer);

/* Gives the events of what has arrived now, and not on the loop's next turn. Not inside an event.
 */
void transfer_poll(struct transfer *transfer);

/* How much to receive at a time. Each step wakes the origin, and a stream's client too, which is
 * most of what a long body costs. But the buffers take memory, so steps shrink as that runs out. */
uint64_t transfer_step(const struct budget *budget);
