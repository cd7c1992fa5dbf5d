/* What one request wants of one object in one round, and what it has got of it so far. */
#pragma once

#include "proxy/fetch/requester.h"

enum read_kind {
    READ_RANGES,
    READ_TAIL, /* The last `tail` bytes; a HEAD if 0. Becomes READ_RANGES once the size is known. */
    READ_CONFIRM, /* Is the handle's version current? If not, the reply brings the new tail. */
    READ_PAGE, /* Of a listing, about `tail` bytes long. The handle names it, and `have` gets it. */
};

/* A request that reads one long range in order, over many rounds. What it misses comes from one
 * stream, a flight that stays open between the rounds and delivers pieces as they are asked for. */
struct follower {
    uint64_t until; /* The range's end. Set by the owner; the rest starts zeroed. */

    /* For the bill. */
    struct range taken;
    struct ranges fetched;
    bool has_joined; /* The flights know of it. */

    /* Under the flights' lock. */
    struct flight *stream; /* Or NULL. */
    struct link link;
    uint64_t next;        /* Where its latest read started. */
    struct extents inbox; /* Pieces that came before it asked, which the cache might not keep. */
    bool pays;
    struct range paid; /* What has come so far of the stream that it pays for. */
};

struct object_read {
    /* Set by the owner; the rest starts zeroed. */
    struct handle *handle;
    enum read_kind kind;
    enum purpose why;
    struct ranges wanted; /* Normalized. */
    uint64_t tail;
    const struct params *query; /* READ_PAGE. */
    bool may_merge;             /* With the reads of other requests. */
    bool is_doubted;            /* READ_CONFIRM: ask the origin, however fresh the version seems. */
    /* With a follower, one range is wanted, and the round cuts it short to the first bytes that it
     * can get, as read(2) does. */
    struct follower *follower;

    struct extents have;   /* After a successful round, all that is wanted. */
    struct ranges missing; /* What needs a flight of its own. */
    struct ranges from_disk;

    /* Written by the flights that it waits for, under their lock. */
    struct ranges paid;
    struct version *found;
    uint64_t sent_at;        /* Of the last one. */
    uint64_t size_if_beyond; /* As in struct ranged_get. */
    bool is_mixed;           /* They found different versions. */
};

static inline enum retention retention_for(enum purpose why) {
    return why == PURPOSE_DATA ? RETAIN_IF_REUSED : RETAIN_EAGERLY;
}

/* Collects what is at hand and works out what is missing. False when memory runs out. */
bool object_read_gather(struct object_read *read, const struct requester *requester);

/* Whether the gathered read needs the origin. */
bool object_read_needs_origin(const struct object_read *read);

/* Appends the ranges to ask the origin for, which cover what is missing. False when memory runs
 * out. */
bool object_read_plan(const struct object_read *read, const struct requester *requester,
                      struct ranges *plan);

/* Once its flights have landed: checks the version and puts the bytes on the bill. */
bool object_read_settle(struct object_read *read, const struct requester *requester,
                        struct err *err);

void object_read_free(struct object_read *read);

/* Puts all that the follower has read on the bill, as one round, and zeroes it. It must have left
 * its stream. */
void follower_settle(struct follower *follower, const struct handle *handle, struct bill *bill);
