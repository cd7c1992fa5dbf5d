#include "proxy/config.h"

#include "base/units.h"
#include "lake/cache_rules.h"

struct fetch_config fetch_config_default(void) {
    return (struct fetch_config){
        .origin = {.timeout = 15 * SECOND},
        .rule = {.mode = COALESCE_GAP, .gap = MIB, .max_span = 16 * MIB},
        .prices = "s3-standard",
        .read_concurrency = 64,
        .origin_concurrency = 512,
        .retries = 3,
        .tail_size = 64 * KIB,
        .cache_size = 256 * MIB,
        .cache_kinds = DEFAULT_KINDS,
        .cache_ttl = 60 * SECOND,
        .sole_writer_check = 60 * SECOND,
        .namespace_size = 64 * MIB,
        .disk.size = 10 * GIB,
        .memory_limit = 512 * MIB,
    };
}

struct server_config server_config_default(void) {
    return (struct server_config){
        .fetch = fetch_config_default(),
        .listen = "127.0.0.1:7430",
        .timeline_ttl = UINT64_MAX,
        .client_timeout = 60 * SECOND,
        .queue_timeout = 50 * SECOND, /* SDKs wait 60 s for a reply. */
    };
}

void server_config_free(struct server_config *config) {
    array_free(&config->fetch.cache_patterns);
    array_free(&config->fetch.sole_writers);
    array_free(&config->domains);
}
