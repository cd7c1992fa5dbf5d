/* Everything that flags decide. Strings are borrowed, and NULL when not given. */
#pragma once

#include "coalesce/coalesce.h"

struct strings {
    ARRAY_OF(const char *);
};

struct origin_config {
    const char *location; /* An endpoint URL or a folder. NULL: as the AWS variables say. */
    const char *region;
    const char *addressing; /* "path" or "virtual". NULL: virtual for AWS, else path. */
    const char *ca_file;
    const char *profile;
    bool anonymous;
    bool instance_metadata;
    bool tag_requests;
    uint64_t latency; /* Added to each read of a folder. */
    uint64_t timeout; /* The longest silence within one call. */
};

struct disk_config {
    const char *folder; /* NULL without a disk cache. */
    uint64_t size;
    bool keeps_kms;
};

struct fetch_config {
    struct origin_config origin;
    struct coalesce_rule rule;
    const char *prices;
    uint64_t coalesce_window;
    unsigned read_concurrency;
    unsigned origin_concurrency;
    unsigned retries;
    bool hedge;
    uint64_t tail_size;
    uint64_t cache_size;
    unsigned cache_kinds;
    struct strings cache_patterns;
    uint64_t cache_ttl;
    uint64_t max_staleness;
    uint64_t stale_if_error;
    struct strings sole_writers;
    uint64_t sole_writer_check;
    uint64_t namespace_size;
    struct disk_config disk;
    uint64_t memory_limit;
    const char *projections;
    bool is_local; /* A command reads the file system; `origin` then serves only projections. */
};

struct server_config {
    struct fetch_config fetch;
    const char *listen;
    const char *admin_listen;
    bool admin_is_public;
    const char *tls_certificate;
    const char *tls_key;
    struct strings domains; /* A Host of BUCKET.DOMAIN is a virtual-host request. */
    const char *clients;
    bool allow_anonymous;
    bool pass_writes;
    bool observe;
    const char *ledger;
    uint64_t timeline_ttl;   /* UINT64_MAX: as --max-staleness allows. */
    uint64_t client_timeout; /* The longest that a client may keep us waiting. */
    uint64_t queue_timeout;  /* The longest that we may keep a client waiting to be admitted. */
    uint64_t drain_delay;    /* How long to fail the health check before refusing connections. */
    unsigned threads;        /* 0: one for each core. */
};

struct fetch_config fetch_config_default(void);
struct server_config server_config_default(void);
void server_config_free(struct server_config *config);
