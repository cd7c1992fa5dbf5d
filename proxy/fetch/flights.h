/* The reads that wait or are in flight, process-wide: who shares which, and which goes next.
 *
 * One lock guards it all. Only a miss takes it, and a miss costs an origin call, which dwarfs the
 * time that it is held. It is taken before the cache's locks. */
#pragma once

#include "base/list.h"
#include "proxy/fetch/object_read.h"

struct flights;

/* One round of one request. */
struct waiter {
    /* Set by the owner; the rest starts zeroed. */
    const struct requester *requester;
    struct job *jobs;
    size_t job_count;
    void (*wake)(struct waiter *); /* On any thread, under the lock, once nothing is awaited. */

    struct link claims;
    struct err failure; /* The first. Read it after flights_leave(). */
};

struct flights *flights_new(struct fetch *fetch, struct err *err);
void flights_free(struct flights *flights); /* After the loops have stopped. Accepts NULL. */

/* Joins or starts the reads that the jobs need. True if there is something to wait for.
 * With a job that may merge, call it on the requester's loop. */
bool flights_join(struct flights *flights, struct waiter *waiter);

/* Ends every flights_join(), after the wake or to give up. A read that nobody else waits for is
 * aborted. */
void flights_leave(struct flights *flights, struct waiter *waiter);

/* Drops the object from the cache, and keeps its running reads from serving anyone new. */
void flights_forget(struct flights *flights, struct bytes name);

unsigned flights_running(struct flights *flights);
