/* The one way to get ranges of objects. A round takes what is at hand, waits for the flights that
 * bring the rest, checks that the versions agree, and puts the bytes on the request's bill. */
#pragma once

#include "proxy/fetch/object_read.h"

struct round {
    /* Set by the owner; the rest starts zeroed. Once it is over it may be started again. */
    struct requester *requester;
    struct object_read *reads;
    size_t count;
    /* Ends a round that had to wait, on the requester's loop. `failure` is NULL on success. */
    void (*done)(struct round *, const struct err *failure);

    bool is_waiting;
    struct task landed;
    struct disk_reads *disk_reads; /* While it waits for the disk, and not yet for flights. */
    struct task disk_done;

    /* While it waits, these belong to the flights, and so do the reads. */
    void (*wake)(struct round *); /* On any thread, under their lock, once nothing is awaited. */
    struct link subscriptions;
    struct err failure; /* The first. */
};

enum round_state { ROUND_FAILED, ROUND_DONE, ROUND_WAITING };

/* Call it on the requester's loop. Only ROUND_WAITING is followed by `done`. A round that needs
 * nothing from the origin takes no lock but the cache's. One that does, and may not call it, fails
 * with ERR_WOULD_BLOCK. */
enum round_state round_start(struct round *round, bool may_call_origin, struct err *err);

/* After ERR_WOULD_BLOCK: how many bytes it would have the origin send. Flights charge their buffers
 * to the budget but never ask it, so whoever lets a round call the origin must have made room. */
uint64_t round_cost(const struct round *round);

/* Gives up a round that waits, so that `done` is not called. Accepts any other round too. */
void round_cancel(struct round *round);

/* Ends a follower's series of rounds, once none waits. Accepts one that never had any. */
void round_end_following(struct requester *requester, struct follower *follower,
                         const struct handle *handle);

/* A whole round, for straight-line code. With `may_block` it sleeps while the origin is called. */
bool round_run(struct requester *requester, struct object_read *reads, size_t count, bool may_block,
               struct err *err);
