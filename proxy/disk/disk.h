/* The cache's second tier, in a folder that outlives the process. A few threads read it, and one
 * makes every change, in the order in which they were asked for. It knows objects only by the names
 * that it is given, and nothing of who may read them or for how long. */
#pragma once

#include "proxy/config.h"
#include "proxy/disk/object_files.h"
#include "proxy/event/loop.h"

struct disk;

enum { DISK_DESCRIPTORS = 56 }; /* The most that its threads have open. */

/* `origin` tells the objects of one origin from another's. `backlog_limit` bounds the bytes that
 * wait to be written. It returns before it knows how much the folder holds. */
struct disk *disk_open(const struct disk_config *config, const char *origin, uint64_t backlog_limit,
                       struct err *err);

/* Waits for the tasks of disk_submit(). Call it while the loops still run. Accepts NULL. */
void disk_stop_reading(struct disk *disk);

/* Writes the backlog first. Accepts NULL. */
void disk_close(struct disk *disk);

/* Any thread may call the functions from here to disk_submit(). None waits for the disk. */

/* Queues bytes of a version, unless it must stay off the disk or the backlog is full. `owner` keeps
 * the headers of `seen` alive, and `content` may be empty. It takes references of its own. */
void disk_put(struct disk *disk, struct bytes name, const struct description *seen,
              struct shared *owner, uint64_t offset, struct slice content);

/* Nothing that was put before is found from now on. */
void disk_forget(struct disk *disk, struct bytes name);

/* Changes with each disk_forget() of this name, and now and then with another's. What was read is
 * current if this is the same as before the read. */
unsigned disk_generation(struct disk *disk, struct bytes name);

/* Whether the origin should be given no more to fetch until disk_catch_up() has returned. */
bool disk_is_behind(struct disk *disk);

/* A read has taken too long. The disk is then not responsive for a while. */
void disk_note_stall(struct disk *disk);
bool disk_is_responsive(struct disk *disk);

void disk_write_metrics(struct disk *disk, struct text *out);

/* Runs a task on a thread that may call the functions below with MAY_WAIT. */
void disk_submit(struct disk *disk, struct task *task);

/* False if the object is not there. `arena` gets the headers. */
bool disk_describe(struct disk *disk, struct bytes name, struct description *description,
                   struct arena *arena, enum disk_patience patience);

/* As object_files_read(). */
bool disk_read(struct disk *disk, const struct description *description, struct range wanted,
               struct run_receiver *receiver, struct err *err);

/* Waits for room in the backlog, but not for long, and not for a disk that makes no progress. */
void disk_catch_up(struct disk *disk);
