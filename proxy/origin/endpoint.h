/* Turns a bucket and a key into a URL, and remembers where buckets are. */
#pragma once

#include <pthread.h>

#include "base/map.h"
#include "proxy/http/aws_hosts.h"
#include "proxy/origin/origin.h"

enum { REGION_SIZE = 32 };

struct endpoint {
    const char *scheme;
    const char *host; /* With its port, if one was given. */
    const char *path; /* What precedes the bucket; usually "". */
    const char *region;
    struct aws_variant variant;
    bool is_aws;
    bool follows_region; /* AWS's own: each region has its host. */
    bool virtual_hosts;
    bool is_loopback;

    pthread_mutex_t lock;
    struct map regions; /* Of the buckets that are elsewhere. */
    struct arena arena;
};

/* A NULL `url` means AWS, and only then does `variant` count. Call endpoint_free() even after a
 * failure. */
bool endpoint_init(struct endpoint *endpoint, const char *url, const char *region,
                   struct aws_variant variant, const char *addressing, struct err *err);
void endpoint_free(struct endpoint *endpoint);

/* Refuses the kinds of bucket that need another endpoint. */
bool endpoint_check_bucket(const struct endpoint *endpoint, const char *bucket, struct err *err);

struct address {
    char region[REGION_SIZE];
    const char *host;
    const char *path; /* Decoded. */
};

/* Check the arena afterwards. */
struct address endpoint_address(struct endpoint *endpoint, const struct origin_request *request,
                                struct arena *arena);

void endpoint_write_url(const struct endpoint *endpoint, const struct address *address,
                        const struct params *query, struct text *out);

/* False if `region` is no region's name. */
bool endpoint_move_bucket(struct endpoint *endpoint, const char *bucket, const char *region);
