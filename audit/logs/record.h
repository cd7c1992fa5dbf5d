/* One request, as a ledger or an S3 access log tells of it. Everything in it is borrowed from the
 * line and from the parser's scratch space. */
#pragma once

#include <time.h>

#include "base/text.h"
#include "meter/totals.h"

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

struct log_record {
    bool from_access_log;
    uint64_t time; /* Nanoseconds since 1970. */
    struct bytes op, bucket, key, requester, agent, tag;
    struct bytes source, projection;
    uint64_t status;
    uint64_t object_size; /* UINT64_MAX if unknown. */
    struct totals totals;
    struct proxy_settings settings;
    struct logged_round *rounds;
    size_t round_count;
};

/* A lookup or a table query, in which keyhole chose what to read. */
static inline bool op_is_seek(struct bytes op) {
    return bytes_is(op, "Lookup") || bytes_is(op, "Table");
}

static inline bool record_is_seek(const struct log_record *record) {
    return op_is_seek(record->op);
}

/* Reused from line to line. Start it zeroed. */
struct record_scratch {
    struct text strings;
    struct ranges ranges;
    struct {
        ARRAY_OF(struct logged_round);
    } rounds;
};

/* Reads a line of either kind. A line that is neither gives an error other than ERR_MEMORY. */
bool record_parse(struct bytes line, struct record_scratch *scratch, struct log_record *record,
                  struct err *err);
void record_scratch_free(struct record_scratch *scratch);

/* For record_parse(), which has emptied the record and made room in `scratch` for all that the
 * line can hold, so that nothing there moves. */
bool ledger_record_parse(struct bytes text, struct record_scratch *scratch,
                         struct log_record *record, struct err *err);
bool access_record_parse(struct bytes line, struct record_scratch *scratch,
                         struct log_record *record, struct err *err);

/* Seconds since 1970 as nanoseconds. False outside the years that those can hold. */
bool record_time(time_t seconds, uint64_t *time);
