#include "proxy/fetch/fetch.h"

#include <stdio.h>
#include <sys/stat.h>

#include "base/path.h"
#include "proxy/disk/disk.h"
#include "proxy/fetch/flights.h"
#include "proxy/fetch/freshness.h"
#include "proxy/fetch/version.h"
#include "proxy/http/address.h"
#include "proxy/http/headers.h"

enum { LONGEST_IDENTITY = 2048 }; /* S3 allows 8 KiB for all headers. */

bool split_s3_url(const char *url, struct bytes *bucket, struct bytes *key) {
    *key = bytes_str(url);
    if (!strip_s3_scheme(key))
        return false;
    *bucket = bytes_split(key, '/');
    *key = path_without_last_slashes(*key);
    return true;
}

static bool open_projections(struct fetch *fetch, const struct loops *loops, struct err *err) {
    const char *location = fetch->config->projections;
    struct bytes bucket = BYTES(ROOT_BUCKET), prefix = {0};
    if (split_s3_url(location, &bucket, &prefix)) {
        location = fetch->config->origin.location;
    } else {
        prefix.len = 0;
        /* The proxy may start before the first build. If this fails, opening says why. */
        mkdir(location, 0777);
    }
    fetch->projections_bucket = arena_string(&fetch->arena, bucket);
    fetch->projections_prefix = arena_string(&fetch->arena, prefix);
    if (!arena_ok(&fetch->arena, err))
        return false;
    return upstream_open(&fetch->projections, fetch->config, location, loops, err) ||
           err_wrap(err, "--projections");
}

/* What waits to be written is held in requests' buffers, so it may take only part of their memory.
 */
static bool open_disk(struct fetch *fetch, struct err *err) {
    const struct fetch_config *config = fetch->config;
    fetch->disk =
        disk_open(&config->disk, fetch->main.origin->identity, config->memory_limit / 8, err);
    return fetch->disk != NULL;
}

bool fetch_open(struct fetch *fetch, const struct fetch_config *config, const struct loops *loops,
                struct err *err) {
    *fetch = (struct fetch){.config = config,
                            .rule = config->rule,
                            .budget.limit = config->memory_limit,
                            .writes_lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&fetch->writes);
    if (!prices_load(config->prices, &fetch->prices, err))
        return false;
    prices_apply(&fetch->prices, &fetch->rule);
    fetch->rule.concurrency =
        (unsigned)min_u64(config->read_concurrency, config->origin_concurrency);
    fetch->cache_rules = (struct cache_rules){.kinds = config->cache_kinds,
                                              .patterns = config->cache_patterns.items,
                                              .pattern_count = config->cache_patterns.count,
                                              .ttl = config->cache_ttl,
                                              .max_staleness = config->max_staleness};
    fetch->slots = config->origin_concurrency;
    fetch->cache = cache_new(config->cache_size, err);
    fetch->flights = fetch->cache ? flights_new(fetch, err) : NULL;
    return fetch->flights && freshness_open(fetch, err) &&
           upstream_open(&fetch->main, config, config->is_local ? "/" : config->origin.location,
                         loops, err) &&
           (!config->disk.folder || open_disk(fetch, err)) &&
           (!config->projections || open_projections(fetch, loops, err));
}

void fetch_close(struct fetch *fetch, struct loops *loops) {
    upstream_stop(&fetch->main);
    upstream_stop(&fetch->projections);
    disk_stop_reading(fetch->disk);
    loops_stop(loops);
    disk_close(fetch->disk);
    flights_free(fetch->flights);
    upstream_free(&fetch->main);
    upstream_free(&fetch->projections);
    freshness_close(fetch);
    cache_free(fetch->cache);
    arena_free(&fetch->arena);
}

struct upstream *fetch_locate(struct fetch *fetch, const char **bucket) {
    if (!fetch->projections.origin || strcmp(*bucket, PROJECTIONS_BUCKET) != 0)
        return &fetch->main;
    *bucket = fetch->projections_bucket;
    return &fetch->projections;
}

/* A call may be shared, so one client's header must not make the origin refuse it. */
static const char *if_harmless(const char *value) {
    struct bytes text = bytes_str(value);
    for (size_t i = 0; i < text.len; i++)
        if (text.ptr[i] < ' ' || text.ptr[i] > '~')
            return NULL;
    return text.len <= LONGEST_IDENTITY ? value : NULL;
}

void fetch_identify(const struct fetch *fetch, const struct bill *bill,
                    struct origin_request *request, struct arena *arena) {
    header_add(&request->headers, arena, "user-agent", if_harmless(bill->user_agent));
    header_add(&request->headers, arena, "referer", if_harmless(bill->referer));
    /* S3 ignores parameters that start with x-, but writes them to its access log. */
    if (fetch->config->origin.tag_requests && bill->id[0])
        params_add(&request->query, arena, BYTES("x-keyhole-id"), bytes_str(bill->id));
}

bool fetch_is_immutable(const struct fetch *fetch, const char *bucket, const char *key) {
    /* A projection's parts are never rewritten, unlike its manifest. */
    if (strcmp(bucket, PROJECTIONS_BUCKET) == 0)
        return is_hfile_name(bytes_str(key));
    return is_immutable(&fetch->cache_rules, bytes_str(bucket), bytes_str(key));
}

struct bytes fetch_object_name(struct arena *arena, const char *bucket, const char *key,
                               const char *version_id) {
    /* NULs separate the three, since none of them can hold one. */
    const char *version = version_id ? version_id : "";
    size_t len = 1 + strlen(bucket) + 1 + strlen(key) + 1 + strlen(version);
    char *name = arena_alloc(arena, len + 1, 1);
    if (!name)
        return (struct bytes){0};
    name[0] = KEY_VERSION;
    stpcpy(stpcpy(stpcpy(name + 1, bucket) + 1, key) + 1, version);
    return bytes_of(name, len);
}

void fetch_forget(struct fetch *fetch, const char *bucket, const char *key) {
    /* This must not fail for want of memory. S3's longest names fit. */
    uint8_t name[2048];
    int len = snprintf((char *)name, sizeof name, "%c%s%c%s%c", KEY_VERSION, bucket, 0, key, 0);
    if (len < (int)sizeof name)
        flights_forget(fetch->flights, bytes_of(name, (size_t)len));
}
