/* The parts of the table behind flights.h, shared by the files that implement it. Everything here
 * needs the table's lock. */
#pragma once

#include "proxy/fetch/flights.h"
#include "proxy/fetch/ranged_get.h"

/* The flights to one object. Each moves through the three lists in order. */
struct object_queue {
    struct flights *flights;
    struct link gathering; /* Until the coalescing window closes. */
    struct link waiting;   /* For a slot. */
    struct link running;
    unsigned running_count;   /* Of those that hold a slot. */
    bool may_have_neighbours; /* Among the waiting, since they were last merged. */
    struct link turn;         /* Among the queues that could start a flight. */
    struct timer window;
    bool is_window_open;
    unsigned bucket; /* Its share_slot(). */
    size_t name_len;
    uint8_t name[];
};

struct flight {
    struct ranged_get get;
    struct object_queue *queue;
    struct link link;
    struct link subscriptions; /* The oldest pays. */
    struct task task;          /* Starts or resumes it, or aborts it if nobody is left. */
    bool is_running;
    bool has_slot;
    bool has_started; /* Its loop alone uses this. */
    bool may_merge;
    bool is_private;         /* Neither shared nor cached. */
    uint64_t largest_cached; /* What it brings is cached if the object is no larger. 0 for never. */
    enum retention retention;

    /* Only for a page. */
    struct timer lateness;
    bool is_late;

    /* Only for a stream. */
    bool is_stream;
    struct link followers;
    uint64_t position; /* Where its next piece starts. */
};

/* Ties an object read to one flight that brings some of its bytes. */
struct subscription {
    struct link in_flight, in_round;
    struct flight *flight;
    struct round *round;
    struct object_read *read;
    bool pays;
};

static inline struct flight *flight_of(struct link *link) {
    return CONTAINER_OF(link, struct flight, link);
}

static inline struct subscription *subscription_of(struct link *in_flight) {
    return CONTAINER_OF(in_flight, struct subscription, in_flight);
}

static inline bool flight_is_wanted(const struct flight *flight) {
    return !list_is_empty(&flight->subscriptions) || !list_is_empty(&flight->followers);
}

void flight_free(struct flight *flight);

/* flight_merge.c: merges the waiting flights of different requests as `rule` says. */
void merge_waiting(struct object_queue *queue, const struct coalesce_rule *rule);

/* flight_stream.c: the ties between streams and their followers. */

/* Moves the follower to the start of this read, and gives the read what has come for it. False
 * when memory runs out. */
bool follower_advance(struct object_read *read);

/* Whether the stream will bring the follower's next byte, and soon enough. */
bool stream_will_reach(const struct flight *stream, const struct follower *follower);

void stream_add_follower(struct flight *stream, struct follower *follower);
void stream_remove_follower(struct follower *follower);
void stream_remove_followers(struct flight *stream);

/* Takes note of the piece in `get.got`, and leaves it for the followers that will want it soon. */
void stream_pass_piece(struct flight *stream);
