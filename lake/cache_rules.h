/* What may be answered without asking the origin. The proxy follows these rules, and the audit
 * predicts with them. They are pure, and may be called on any thread. Times are nanoseconds. */
#pragma once

#include "base/err.h"
#include "lake/object_name.h"

enum {
    DEFAULT_KINDS = KIND_METADATA | KIND_DATA | KIND_TIMELINE,
    /* A sole writer's background check lists one page, and one more for so many calls saved. */
    SAVED_CALLS_A_CHECKED_PAGE = 100,
};

/* The largest object of no kind that staleness may answer for. */
#define LARGEST_STALE_OBJECT MIB

struct cache_rules {
    unsigned kinds;
    const char *const *patterns; /* Globs on bucket/key, in which * spans slashes. */
    size_t pattern_count;
    uint64_t ttl;
    uint64_t max_staleness;
};

/* Reads a list such as "metadata,data", or "none". */
bool cache_kinds_parse(struct bytes list, unsigned *kinds, struct err *err);

/* Whether the name can never come to mean other bytes. */
bool is_immutable(const struct cache_rules *rules, struct bytes bucket, struct bytes key);

/* What the origin said in answer to a read. */
struct origin_answer {
    enum { ANSWER_OBJECT, ANSWER_NOT_FOUND, ANSWER_LISTING } kind;
    bool is_immutable; /* Of an object, as is the size. */
    uint64_t size;
    bool has_sole_writer;  /* It lies in a folder whose every write passes through the proxy. */
    bool client_may_write; /* The client that asks now may write there. */
};

/* How long after the origin gave an answer it may be given again, if no write through the proxy
 * comes between. UINT64_MAX for ever. A read with SSE-C, requester pays or an expected owner is
 * never answered so. */
uint64_t answer_lifetime(const struct cache_rules *rules, const struct origin_answer *answer);

/* A listing that names a cached object starts its lifetime again. But it proves no right to read
 * the object, so it does that only for this long after a real read. */
uint64_t longest_renewal(const struct cache_rules *rules);

/* Whether the proxy keeps the body of a PUT of an object that it would keep from a GET. */
bool put_fills_cache(struct bytes key, uint64_t size, uint64_t cache_size);

/* Whether readers order commits by this file's modification time, so that an estimate of that time
 * will not do. */
bool needs_exact_time(struct bytes key);
