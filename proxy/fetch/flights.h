/* The ranged GETs that wait or are in flight, process-wide: who shares which, and which goes next.
 *
 * One lock guards it all. Only a miss takes it, and a miss costs an origin call, which dwarfs the
 * time that it is held. It is taken before the cache's locks. */
#pragma once

#include "proxy/fetch/round.h"

struct flights;

struct flights *flights_new(struct fetch *fetch, struct err *err);
void flights_free(struct flights *flights); /* After the loops have stopped. Accepts NULL. */

/* Joins or starts the flights that the round's reads need. True if there is something to wait for;
 * the round's `wake` is then called once. With a read that may merge, call it on the requester's
 * loop. */
bool flights_join(struct flights *flights, struct round *round);

/* Ends every flights_join(), after the wake or to give up. A flight that nobody else waits for is
 * aborted. */
void flights_leave(struct flights *flights, struct round *round);

/* Takes a follower off its stream, which is aborted if it was the last. */
void flights_unfollow(struct flights *flights, struct follower *follower);

/* Drops the object from the cache, and keeps its running flights from serving anyone new. */
void flights_forget(struct flights *flights, struct bytes name);

/* Returns a new reference to the version to use for one that was read from the disk, or NULL if
 * the object has been forgotten since `generation`. */
struct version *flights_take_from_disk(struct flights *flights, struct bytes name,
                                       unsigned generation, struct version *stored,
                                       bool is_for_memory);

/* Caches an object that has just been written, with its content. */
void flights_fill(struct flights *flights, struct bytes name, struct version *version,
                  const struct extent *content);

unsigned flights_running(struct flights *flights);
