/* Reads and writes the files of one object. Whatever is missing, torn or
 * damaged reads as absent. */
#pragma once

#include "base/shared.h"
#include "proxy/disk/cache_dir.h"

/* Any thread may call these two. */

bool object_files_describe(const struct cache_dir *dir, struct disk_id name,
                           struct description *description, struct arena *arena,
                           enum disk_patience patience);

/* Is given the runs of bytes that a read finds, in order. */
struct run_receiver {
    enum disk_patience patience;
    struct buf *(*new_buffer)(struct run_receiver *, size_t len, struct err *);
    /* `content` is borrowed. False when memory runs out. */
    bool (*take)(struct run_receiver *, struct range, struct buf *content);

    /* A read adds to these. */
    uint64_t bytes_read;
    uint64_t damaged_chunks; /* Found and deleted, so that they can be filled again. */
};

/* Reads what there is of `wanted`. A run may reach a little beyond it. It fails only for want of
 * memory. */
bool object_files_read(const struct cache_dir *dir, const struct description *description,
                       struct range wanted, struct run_receiver *receiver, struct err *err);

/* Only the one thread that writes may call these two. They block, and set errno when they fail. */

/* Adds bytes of the version `seen`, whose id is ignored. It replaces any version that was confirmed
 * earlier. `content` may be empty. */
bool object_files_add(struct cache_dir *dir, struct disk_id name, const struct description *seen,
                      uint64_t offset, struct bytes content);

bool object_files_remove(struct cache_dir *dir, struct disk_id name);
