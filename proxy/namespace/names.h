/* The inside of a namespace, for the files of this folder. All of it is under its lock. */
#pragma once

#include <pthread.h>

#include "base/list.h"
#include "base/tree.h"
#include "proxy/namespace/namespace.h"

enum { LONGEST_KEY = 1024 };

/* A known key without an entry is absent. */
struct name_entry {
    struct tree_node node;
    struct link held; /* In `held` while the check's call is under way. */
    enum { NAME_ABSENT, NAME_PRESENT, NAME_IN_DOUBT } state;

    unsigned writes, uploads; /* Under way. The second counts those that are no delete. */
    bool is_contested;        /* Writes overlapped, so only the origin knows which came last. */
    uint64_t settled_at;      /* A call that was sent before this may have missed a write. */

    uint64_t size, modified;
    char etag[48], storage_class[24];
    uint8_t key[];
};

struct object_namespace {
    struct namespace_folder folder;
    uint64_t memory_limit;

    pthread_mutex_t lock;
    struct namespace_stats stats;
    struct tree entries;
    uint8_t bound[LONGEST_KEY + 1]; /* Unless it is complete, only lesser keys are known. */
    size_t bound_len;

    /* A page that is under way may still show a key that has been deleted since. Until it lands,
     * entries that would be dropped are held, so that the key is not taken for a foreign one. */
    bool is_checking;
    struct link held;
};

static inline struct name_entry *name_entry_of(struct tree_node *node) {
    return node ? CONTAINER_OF(node, struct name_entry, node) : NULL;
}

static inline struct bytes namespace_bound(const struct object_namespace *space) {
    return bytes_of(space->bound, space->bound_len);
}

static inline bool namespace_knows(const struct object_namespace *space, struct bytes key) {
    return space->stats.state == NAMESPACE_COMPLETE ||
           bytes_compare(key, namespace_bound(space)) < 0;
}

/* A write that is under way may take effect at any moment, unless it deletes what is not there. */
static inline bool name_is_certain(const struct name_entry *entry) {
    return entry->state != NAME_IN_DOUBT && entry->uploads == 0 &&
           (entry->writes == 0 || entry->state == NAME_ABSENT);
}
