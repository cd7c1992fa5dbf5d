/* Finding the projections of a source, and opening their files. */
#pragma once

#include "lake/projection/manifest.h"
#include "seek/hfile/seek.h"

/* How one request reaches the projections of its source. All of it is borrowed. */
struct projection_access {
    struct store *store;
    const struct projection_store *place;
    uint64_t ttl; /* How long a listing of the manifests serves later requests, in nanoseconds. */
    struct projection_usage *usage;
    struct arena *arena; /* For what lasts as long as the request. */
};

struct found_projection {
    const char *name;
    struct manifest *manifest; /* NULL if `problem` says why. It lasts as long as the request. */
    enum mismatch problem;
};

struct found_projections {
    ARRAY_OF(struct found_projection);
};

enum orders { KEY_ORDER_ONLY, ANY_ORDER };

/* Reads the manifests of one index, or of all if `index` is empty. Trouble with the store is not a
 * failure: a manifest that cannot be read has a `problem`, and if the store cannot be listed, that
 * is noted in the usage and nothing is found. */
bool inventory_find(const struct projection_access *access, struct bytes index, enum orders orders,
                    struct arena *arena, struct found_projections *out, struct err *err);

/* Whether the index has a projection in key order, usable or not. It reads no manifest. */
bool inventory_has(const struct projection_access *access, struct bytes index, bool *has,
                   struct err *err);

/* Makes the next request list the store again. */
void inventory_spoil(struct projection_usage *usage);

struct group_selection {
    const char *folder; /* Of the projection's files. */
    const struct projected_group *group;
    const struct selector *selector;
};

/* A seek whose targets are the groups' files, in key order. It borrows the selectors. */
struct seek *seek_in_groups(struct store *store, const char *bucket,
                            const struct group_selection *selections, size_t count,
                            struct arena *arena, struct err *err);
