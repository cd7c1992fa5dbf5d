/* Where the fetch layer meets the disk cache. Flights put on it what they bring. A round asks it
 * for what memory lacks before any flight is planned, so that a hit takes none of the origin's
 * slots, and is not lost because a merged read would also cover a gap that was never read. */
#pragma once

#include "proxy/fetch/object_read.h"

/* Under the flights' lock. Queues a version that the origin has confirmed, and `part` of it. */
void disk_keep(struct disk *disk, struct bytes name, struct version *version, uint64_t sent_at,
               const struct extent *part);

/* What the reads of one round ask of the disk. A disk thread works on a copy, so that the round can
 * give up at any time. */
struct disk_reads;

/* NULL if the gathered reads have nothing to ask, or if memory runs out. */
struct disk_reads *disk_reads_new(const struct requester *requester,
                                  const struct object_read *reads, size_t count);

/* Asks on this thread, without waiting. True if all that was asked for is little, and in the
 * kernel's cache. Changing threads would cost such a hit more than the reading does. */
bool disk_reads_try(struct disk_reads *job);

/* Otherwise either of these asks. They give up on a disk that takes too long, which then has found
 * nothing. The first is for the requester's loop, and runs `done` there. The second blocks. */
void disk_reads_start(struct disk_reads *job, struct task *done);
void disk_reads_wait(struct disk_reads *job);

/* Adds what was found to the same reads, which then have to be gathered again. */
bool disk_reads_deliver(struct disk_reads *job, const struct requester *requester,
                        struct object_read *reads, struct err *err);

/* Also gives up, so that `done` does not run. Accepts NULL. */
void disk_reads_free(struct disk_reads *job);

/* The read found that its object has changed, so the disk must not offer it again. */
void disk_reads_distrust(const struct requester *requester, const struct object_read *read);
