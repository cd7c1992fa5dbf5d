/* The parts of a store that a client may touch: buckets, and folders or objects within them. */
#pragma once

#include "base/arena.h"
#include "base/array.h"

struct scope {
    struct bytes bucket; /* Empty for every bucket. */
    struct bytes prefix; /* Empty for all of it. No slash at the end. */
};

struct scopes {
    ARRAY_OF(struct scope);
};

/* Adds those of a list such as `lake/trips, s3://logs/, "lake/a,b"  # why`. They borrow `list`. */
bool scopes_parse(struct scopes *scopes, struct bytes list, struct err *err);

bool scopes_hold_key(const struct scopes *scopes, struct bytes bucket, struct bytes key);

/* Whether they hold every key that starts with `prefix`. */
bool scopes_hold_prefix(const struct scopes *scopes, struct bytes bucket, struct bytes prefix);

/* Whether they hold any part of it. */
bool scopes_touch_bucket(const struct scopes *scopes, struct bytes bucket);

/* A `.` or `..` between slashes of either kind, which an origin might resolve out of a scope. */
bool has_dot_segment(struct bytes path);
