/* All that the upkeep of projections knows of the world beyond what a store can read: writing,
 * temporary files, the time and other builds. Every call may block, and comes from the one thread
 * that runs the build. */
#pragma once

#include "lake/projection/layout.h"

/* A temporary file. It is written from its start, then rewound, then read or uploaded. */
struct scratch_file;

struct scratch_ops {
    struct scratch_file *(*open)(struct err *);
    bool (*write)(struct scratch_file *, struct bytes, struct err *);
    bool (*rewind)(struct scratch_file *, struct err *);
    bool (*read)(struct scratch_file *, void *out, size_t size, struct err *); /* All of `size`. */
    void (*close)(struct scratch_file *);                                      /* Accepts NULL. */
};

enum build_life {
    BUILD_RUNNING,
    BUILD_ENDED,
    BUILD_UNKNOWN, /* It ran on another machine, or in a server, which outlives its builds. */
};

struct workspace;

struct workspace_ops {
    /* Each returns a store that has pinned no version and holds no bytes, for the source or for the
     * projections. That ends the life of the store that it returned before. */
    struct store *(*renew_source)(struct workspace *);
    struct store *(*renew_target)(struct workspace *);

    /* These act on keys in the bucket of the projections. An object appears whole or not at all,
     * and to remove one that is not there is no error. */
    bool (*check_put)(struct workspace *, const char *key, struct err *);
    bool (*put)(struct workspace *, const char *key, struct scratch_file *, uint64_t size,
                struct err *);
    bool (*remove)(struct workspace *, const char *key, struct err *);

    uint64_t (*now)(struct workspace *);             /* Nanoseconds since 1970. */
    struct build_id (*identify)(struct workspace *); /* For a build that starts now. */
    enum build_life (*life_of)(struct workspace *, const struct build_id *);
};

/* Hears how far a build has come. `unit` is a plural, such as "file groups". */
struct progress_listener {
    void (*update)(void *context, const char *unit, uint64_t done, uint64_t total);
    void *context;
};

struct workspace {
    const struct workspace_ops *ops;
    const struct scratch_ops *scratch;
    struct progress_listener progress; /* Zeroed if nobody listens. */
    atomic_bool is_cancelled;          /* Any thread may set it, and a build then soon stops. */

    /* The source, which is only read. `place` is its projections as a request would see them
     * through the source's store, and has no bucket unless they are to be listed. */
    struct {
        const char *bucket, *key;
        const char *url; /* For people. */
        struct projection_store place;
    } source;

    struct projection_store target; /* The projections, as the target's store names them. */
    const char *target_name;        /* As the user wrote it. */
};

static inline bool workspace_put_bytes(struct workspace *workspace, const char *key,
                                       struct bytes content, struct err *err) {
    struct scratch_file *file = workspace->scratch->open(err);
    bool ok = file && workspace->scratch->write(file, content, err) &&
              workspace->ops->put(workspace, key, file, content.len, err);
    workspace->scratch->close(file);
    return ok;
}
