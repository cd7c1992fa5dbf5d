/* How table queries find the store that --projections names. */
#pragma once

#include "lake/projection/layout.h"
#include "proxy/fetch/fetch.h"

/* The name of a location that is the same however it was reached: s3://bucket/key or, at a folder
 * origin, an absolute path. It lives in `arena`, and is NULL if that has no memory. */
const char *fetch_identity(const struct fetch *fetch, const char *bucket, const char *key,
                           struct arena *arena);

/* For the table at bucket/key. Check the arena afterwards. */
struct projection_store fetch_projection_store(const struct fetch *fetch, const char *bucket,
                                               const char *key, struct arena *arena);
