/* What all requests of a process share: origins, cache, memory budget and the reads in flight. */
#pragma once

#include <pthread.h>

#include "lake/cache_rules.h"
#include "meter/prices.h"
#include "proxy/fetch/cache.h"
#include "proxy/fetch/upstream.h"

/* The bucket under which stores see the projections, wherever they are. Clients cannot name it. */
#define PROJECTIONS_BUCKET "@projections"

struct fetch {
    const struct fetch_config *config;
    struct prices prices;
    struct coalesce_rule rule; /* The configured one, with prices and concurrency filled in. */
    struct budget budget;
    struct cache_rules cache_rules;
    struct cache *cache;
    struct disk *disk; /* NULL without --cache-dir. */
    struct freshness *freshness;
    struct flights *flights;
    unsigned slots; /* How many flights may run at a time. */
    struct upstream main;

    pthread_mutex_t writes_lock; /* Taken before the flights' lock. */
    struct link writes;          /* The tracked writes that are under way. */

    struct upstream projections;    /* Not open without --projections. */
    const char *projections_bucket; /* At that origin. */
    const char *projections_prefix; /* No slash ends it; "" for a folder. */
    struct arena arena;
};

/* Borrows its arguments. Call fetch_close() even after a failure. */
bool fetch_open(struct fetch *fetch, const struct fetch_config *config, const struct loops *loops,
                struct err *err);

/* Once no request is left. It stops the loops too, since that has to come after an origin's own
 * threads end and before the origin is freed. */
void fetch_close(struct fetch *fetch, struct loops *loops);

/* Where a bucket really is. Replaces `*bucket` with its name there. */
struct upstream *fetch_locate(struct fetch *fetch, const char **bucket);

/* Adds what the origin's own log should know of who asks. Check the arena afterwards. */
void fetch_identify(const struct fetch *fetch, const struct bill *bill,
                    struct origin_request *request, struct arena *arena);

/* Whether the object may be served from the cache without asking the origin. */
bool fetch_is_immutable(const struct fetch *fetch, const char *bucket, const char *key);

/* The name of an object in the cache and among the reads in flight. `version_id` may be NULL. */
struct bytes fetch_object_name(struct arena *arena, const char *bucket, const char *key,
                               const char *version_id);

/* The object was written or deleted: nothing cached or in flight may serve a later request. */
void fetch_forget(struct fetch *fetch, const char *bucket, const char *key);

/* Splits s3://bucket/key. False if `url` has another scheme. The key loses its last slashes. */
bool split_s3_url(const char *url, struct bytes *bucket, struct bytes *key);
