/* One request, as a ledger or a store's log tells of it. Everything in it is borrowed from the
 * line and from the parser's scratch space. */
#pragma once

#include <time.h>

#include "base/text.h"
#include "meter/totals.h"

/* S3 allows a key 1,024 bytes, but a log may hold any length. Names are cut to this when kept. */
enum { LONGEST_NAME = 1100 };

/* The memory to take for keeping a name. Few distinct sizes let a new name use what an old one
 * freed, so that the heap stops growing. */
static inline size_t room_for_name(struct bytes name) {
    return (name.len / 64 + 1) * 64;
}

/* One round of reading, as a ledger line tells of it: see struct bill_round. */
struct logged_round {
    struct bytes bucket, key;
    uint64_t object_size; /* UINT64_MAX if unknown. */
    enum purpose why;
    bool cacheable, planned;
    size_t order; /* Its place in the line, once rounds are grouped by object. */
    struct ranges wanted, missing, read; /* Normalized. */
};

/* How the proxy was set up. */
struct proxy_settings {
    bool known, observe;
    struct coalesce_rule rule;
    uint64_t cache_size;
};

enum log_format {
    LOG_LEDGER,
    LOG_S3_ACCESS,
    LOG_ATHENA,
    LOG_CLOUDTRAIL,
    LOG_GCS,
    LOG_MINIO,
    LOG_FORMATS
};

/* Ways in which a request's price cannot be known. audit/doubts.c explains each. */
enum doubt {
    DOUBT_DENIED_OWNER,
    DOUBT_DENIED_ORGANIZATION,
    DOUBT_ERROR_CODE,
    DOUBT_STATUS,
    DOUBT_BYTES,
    DOUBT_OPERATION,
    DOUBT_SELECT,
    DOUBT_RESTORE,
    DOUBT_BATCH_DELETE,
    DOUBT_COPY_SOURCE,
    DOUBT_NOT_MODIFIED,
    DOUBT_FEES,
    DOUBT_WRITE_PRICE,
    DOUBT_OTHER_STORE,
    DOUBTS
};

struct log_record {
    enum log_format format;
    enum store_kind store; /* That wrote the log. A ledger does not say. */
    bool is_no_request;    /* Such as another service's event. Nothing else is then set. */
    unsigned doubts;       /* A bit for each enum doubt. */
    uint64_t time;         /* Nanoseconds since 1970. */
    struct bytes op, bucket, key, requester, agent, tag;
    struct bytes source, projection;
    uint64_t status; /* 0 if there is none, as for a lifecycle action. */
    bool is_incomplete;
    uint64_t object_size; /* UINT64_MAX if unknown. */
    struct range range;   /* Of the object, in a GET's answer. Empty if a log does not say. */
    uint64_t page;        /* Tells a listing from others of its prefix. */
    bool is_probe;        /* A listing of a key or two, which asks only whether a folder exists. */
    struct totals totals;
    struct proxy_settings settings;
    struct logged_round *rounds;
    size_t round_count;
};

/* A lookup or a table query, in which keyhole chose what to read. */
static inline bool op_is_seek(struct bytes op) {
    return bytes_is(op, "Lookup") || bytes_is(op, "Table");
}

/* Of a ledger. Every store lets these go free. */
static inline bool op_is_delete(struct bytes op) {
    return bytes_starts_with(op, BYTES("Delete")) || bytes_is(op, "AbortMultipartUpload");
}

static inline bool record_is_seek(const struct log_record *record) {
    return op_is_seek(record->op);
}

static inline void record_doubt(struct log_record *record, enum doubt doubt) {
    record->doubts |= 1U << doubt;
}

/* Seconds since 1970 as nanoseconds. False outside the years that those can hold. */
bool record_time(time_t seconds, uint64_t *time);
