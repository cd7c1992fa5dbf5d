/* The parts of the table behind flights.h, and the rules for sharing and merging them.
 * Everything here needs the table's lock. */
#pragma once

#include "proxy/fetch/flights.h"
#include "proxy/fetch/ranged_get.h"

/* The flights to one object. */
struct line {
    struct flights *flights;
    struct link gathering; /* Until the coalescing window closes. */
    struct link waiting;   /* For a slot. */
    struct link running;
    unsigned running_count;
    bool may_have_neighbours; /* Among the waiting, since they were last merged. */
    struct link turn;         /* Among the lines that could start a flight. */
    struct timer window;
    bool is_window_open;
    size_t name_len;
    uint8_t name[];
};

struct flight {
    struct read read;
    struct line *line;
    struct link link;
    struct link claims; /* The oldest pays. */
    struct task task;   /* Starts it, or aborts it if no claim is left. */
    bool is_running;
    bool may_merge;
    bool is_private; /* Neither shared nor cached. */
    bool is_cacheable;
    enum retention retention;
};

/* One job's interest in one flight. */
struct claim {
    struct link in_flight, in_waiter;
    struct flight *flight;
    struct waiter *waiter;
    struct job *job;
    bool pays;
};

static inline struct flight *flight_of(struct link *link) {
    return CONTAINER_OF(link, struct flight, link);
}

static inline struct claim *claim_in_flight(struct link *link) {
    return CONTAINER_OF(link, struct claim, in_flight);
}

/* A flight with the job's claim on it, in no list of the line yet. NULL when memory runs out. */
struct flight *flight_new(struct line *line, struct waiter *waiter, struct job *job,
                          struct byte_range asked);
void flight_free(struct flight *flight);

/* Claims the line's flights that bring what the job misses, and takes that out of `missing`.
 * `*is_served` says that nothing is left for a read of its own. False when memory runs out. */
bool line_share(struct line *line, struct waiter *waiter, struct job *job, bool *is_served);

/* Merges the waiting flights of different requests as `rule` says. */
void line_merge(struct line *line, const struct coalesce_rule *rule);
