#include "cli/config_flags.h"

#include "base/escape.h"
#include "base/units.h"
#include "lake/cache_rules.h"

static bool parse_gap(void *rule, const char *text, struct err *err) {
    return coalesce_parse_gap(bytes_str(text), rule, err);
}

static bool parse_max_span(void *rule, const char *text, struct err *err) {
    return coalesce_parse_max_span(bytes_str(text), rule, err);
}

static bool parse_tail_size(void *field, const char *text, struct err *err) {
    return flag_size(field, text, err) &&
           (*(uint64_t *)field >= 4 * KIB ||
            err_set(err, ERR_INVALID, "must be at least 4KiB, the size of an HFile's trailer"));
}

static bool parse_disk_size(void *field, const char *text, struct err *err) {
    return flag_size(field, text, err) &&
           (*(uint64_t *)field >= 4 * MIB || err_set(err, ERR_INVALID, "must be at least 4MiB"));
}

/* Both a size and a duration are a uint64_t. */
static bool is_positive(const void *field, struct err *err) {
    return *(const uint64_t *)field > 0 || err_set(err, ERR_INVALID, "must be more than 0");
}

static bool parse_positive_size(void *field, const char *text, struct err *err) {
    return flag_size(field, text, err) && is_positive(field, err);
}

static bool parse_positive_duration(void *field, const char *text, struct err *err) {
    return flag_duration(field, text, err) && is_positive(field, err);
}

static bool parse_either(const char *text, const char *first, const char *second, bool *is_second,
                         struct err *err) {
    *is_second = bytes_is_nocase(bytes_str(text), second);
    return *is_second || bytes_is_nocase(bytes_str(text), first) ||
           err_set(err, ERR_INVALID, "%s is neither %s nor %s", quoted(bytes_str(text)).text, first,
                   second);
}

static bool parse_addressing(void *field, const char *text, struct err *err) {
    bool is_virtual;
    bool ok = parse_either(text, "path", "virtual", &is_virtual, err);
    *(const char **)field = is_virtual ? "virtual" : "path";
    return ok;
}

static bool parse_cache_kinds(void *field, const char *text, struct err *err) {
    return cache_kinds_parse(bytes_str(text), field, err);
}

static bool parse_writes(void *field, const char *text, struct err *err) {
    return parse_either(text, "deny", "pass", field, err);
}

static bool parse_threads(void *field, const char *text, struct err *err) {
    return flag_positive(field, text, err) &&
           (*(unsigned *)field <= 1024 || err_set(err, ERR_INVALID, "must be at most 1024"));
}

#define AT(field) offsetof(struct fetch_config, field)

const struct flag storage_flags[] = {
    {"origin", "URL|DIR", flag_string, AT(origin.location),
     "An S3 endpoint, or a folder whose subfolders are buckets. Default: AWS_ENDPOINT_URL_S3 or "
     "AWS_ENDPOINT_URL, else AWS."},
    {"region", "NAME", flag_string, AT(origin.region),
     "The region to sign for. Default: AWS_REGION or the profile's, else us-east-1."},
    {"profile", "NAME", flag_string, AT(origin.profile), "The AWS profile. Default: AWS_PROFILE."},
    {"origin-anonymous", NULL, flag_switch, AT(origin.anonymous),
     "Send no credentials, for public buckets."},
    {"instance-metadata", NULL, flag_switch, AT(origin.instance_metadata),
     "Also look for credentials in EC2's instance metadata."},
    {"origin-addressing", "path|virtual", parse_addressing, AT(origin.addressing),
     "Where the bucket goes in a URL. Default: virtual for AWS, else path."},
    {"origin-ca", "FILE", flag_string, AT(origin.ca_file),
     "The CA certificates that the origin's must chain to. Default: AWS_CA_BUNDLE, else the "
     "system's."},
    {"origin-timeout", "TIME", parse_positive_duration, AT(origin.timeout),
     "How long a call may stall before it is retried. Default: 15s."},
    {"origin-latency", "TIME", flag_duration, AT(origin.latency),
     "Added to each read of a folder, for benchmarks. Default: 0."},
    {"coalesce-gap", "SIZE|off|cost|auto", parse_gap, AT(rule),
     "The largest hole that a merged read covers; or merge nothing, for the lowest price, or for "
     "the shortest time. Default: 1MiB."},
    {"coalesce-max-span", "SIZE", parse_max_span, AT(rule),
     "The longest merged read. Default: 16MiB."},
    {"prices", "NAME|FILE", flag_string, AT(prices),
     "The prices for `cost` and for reports. Default: s3-standard."},
    {"read-concurrency", "N", flag_positive, AT(read_concurrency),
     "Planned reads in flight for one object. Default: 64."},
    {"origin-concurrency", "N", flag_positive, AT(origin_concurrency),
     "Planned reads and pages of table listings in flight in all. Default: 512."},
    {"retries", "N", flag_unsigned, AT(retries), "Further attempts at a failed call. Default: 3."},
    {"hedge", NULL, flag_switch, AT(hedge), "Send a second copy of a slow read."},
    {"tail-size", "SIZE", parse_tail_size, AT(tail_size),
     "The first read of an HFile; at least 4KiB. Default: 64KiB."},
    {"memory-limit", "SIZE", parse_positive_size, AT(memory_limit),
     "For the buffers of running requests. Default: 512MiB."},
    {"projections", "STORE", flag_string, AT(projections),
     "The folder or s3:// prefix that holds projections."},
    {0},
};

#undef AT
#define AT(field) offsetof(struct server_config, field)

const struct flag server_flags[] = {
    {"listen", "HOST:PORT", flag_string, AT(listen),
     "Beyond loopback it needs --clients or --allow-anonymous. Default: 127.0.0.1:7430."},
    {"tls-cert", "FILE", flag_string, AT(tls_certificate), "Serve HTTPS with this PEM chain."},
    {"tls-key", "FILE", flag_string, AT(tls_key), "The certificate's PEM key."},
    {"domain", "NAME", flag_strings, AT(domains),
     "A name of this server; BUCKET.NAME is then a virtual-host request, as BUCKET.localhost "
     "always is. Repeatable."},
    {"clients", "FILE", flag_string, AT(clients),
     "Check signatures and scopes against this file. SIGHUP reloads it."},
    {"allow-anonymous", NULL, flag_switch, AT(allow_anonymous),
     "Without --clients, serve any address and any Host."},
    {"writes", "deny|pass", parse_writes, AT(pass_writes),
     "Refuse writes, or forward them. Default: deny."},
    {"observe", NULL, flag_switch, AT(observe),
     "Pass plain requests on one to one, uncached and unmerged: a measurement's baseline."},
    {"coalesce-window", "TIME", flag_duration, AT(fetch.coalesce_window),
     "How long a ranged GET may wait for neighbours from other requests. Default: 0."},
    {"cache-size", "SIZE", flag_size, AT(fetch.cache_size),
     "0 keeps nothing in memory between requests. Default: 256MiB."},
    {"cache-kinds", "LIST", parse_cache_kinds, AT(fetch.cache_kinds),
     "Which files count as immutable by their name, of metadata, data, timeline and numbered. "
     "Default: metadata,data,timeline."},
    {"cache-pattern", "GLOB", flag_strings, AT(fetch.cache_patterns),
     "More objects that count as immutable, matched on bucket/key. Repeatable."},
    {"cache-ttl", "TIME", flag_duration, AT(fetch.cache_ttl),
     "How long immutable objects are served without asking the origin. Default: 60s."},
    {"cache-dir", "DIR", flag_string, AT(fetch.disk.folder),
     "Also cache on disk, in this folder, which outlives the process. It keeps other objects too, "
     "and confirms their ETag in each request."},
    {"cache-dir-size", "SIZE", parse_disk_size, AT(fetch.disk.size),
     "The most that the folder holds; at least 4MiB. Default: 10GiB."},
    {"cache-dir-kms", NULL, flag_switch, AT(fetch.disk.keeps_kms),
     "Let objects that are encrypted with SSE-KMS onto the disk, where they are not encrypted."},
    {"timeline-ttl", "TIME", flag_duration, AT(timeline_ttl),
     "How long a table's timeline is trusted without listing it. Default: --max-staleness."},
    {"max-staleness", "TIME", flag_duration, AT(fetch.max_staleness),
     "How old a listing, a 404 or a small object may be, for a client that may not write there. "
     "Default: 0."},
    {"stale-if-error", "TIME", flag_duration, AT(fetch.stale_if_error),
     "How long past its TTL an immutable object is served while the origin fails. Default: 0."},
    {"sole-writer", "BUCKET/PREFIX", flag_strings, AT(fetch.sole_writers),
     "A promise that every write to this folder passes through this process, which then answers "
     "its listings and 404s. Repeatable."},
    {"sole-writer-check", "TIME", parse_positive_duration, AT(fetch.sole_writer_check),
     "How often some of that folder is compared with the origin. Default: 60s."},
    {"namespace-size", "SIZE", parse_positive_size, AT(fetch.namespace_size),
     "The memory for the names in those folders. Default: 64MiB."},
    {"ledger", "FILE|-", flag_string, AT(ledger),
     "Append a JSON line for each request. SIGHUP reopens it."},
    {"tag-origin-requests", NULL, flag_switch, AT(fetch.origin.tag_requests),
     "Add x-keyhole-id to origin calls, to join the ledger with S3's access log."},
    {"admin-listen", "HOST:PORT", flag_string, AT(admin_listen),
     "Serve /metrics and the live report here, without auth."},
    {"admin-public", NULL, flag_switch, AT(admin_is_public),
     "Let --admin-listen go beyond loopback, as --allow-anonymous also does."},
    {"client-timeout", "TIME", parse_positive_duration, AT(client_timeout),
     "How long a client may stay silent or not read. Default: 60s."},
    {"queue-timeout", "TIME", parse_positive_duration, AT(queue_timeout),
     "How long a request may wait for memory or a worker, before SlowDown. Default: 50s."},
    {"drain-delay", "TIME", flag_duration, AT(drain_delay),
     "After SIGTERM, how long to fail the health check while still serving. Default: 0."},
    {"threads", "N", parse_threads, AT(threads), "Event loops. Default: one for each core."},
    {0},
};
