/* Keeps projections fresh from inside the server. One thread of low priority looks at each in turn,
 * and builds those that need it. It has connections of its own and leaves the cache alone, so no
 * request waits for it. */
#pragma once

#include "base/text.h"
#include "lake/projection/project.h"

struct proxy;

struct kept_projection {
    const char *source; /* A folder or an s3:// URL. */
    struct projection_spec spec;
    uint64_t interval;  /* Between two looks, in nanoseconds. */
    unsigned max_newer; /* So many logs or files on top of it call for a build. */
};

struct keeper;

/* Borrows its arguments. */
struct keeper *keeper_start(struct proxy *proxy, const struct kept_projection *projections,
                            size_t count, struct err *err);

/* Abandons a build that is under way, settles its bill and frees the keeper. Accepts NULL. */
void keeper_stop(struct keeper *keeper);

/* Any thread may call this. */
void keeper_write_metrics(struct keeper *keeper, struct text *out);
