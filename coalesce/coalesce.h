/* Wanted ranges in, reads out. Pure functions. */
#pragma once

#include "base/bytes.h"
#include "base/err.h"
#include "base/range.h"
#include "base/units.h"

enum coalesce_mode {
    COALESCE_GAP,  /* Join across holes up to `gap`. */
    COALESCE_OFF,  /* Join nothing. */
    COALESCE_COST, /* The cheapest plan. */
    COALESCE_AUTO, /* The plan expected to finish first. */
};

/* How fast one connection to an origin is. Start it zeroed. */
struct link_speed {
    double latency;          /* Seconds to the first byte, for a call that waits for no other. */
    double bytes_per_second; /* After that. Each is 0 until it has been measured. */
    double usual_wait;       /* To the first byte on average, with any queueing. */
    unsigned reads;          /* The evidence so far, for link_speed_observe(). */
    double recent_bytes, recent_seconds;
};

struct coalesce_rule {
    enum coalesce_mode mode;
    uint64_t gap;
    uint64_t max_span;
    double usd_per_call, usd_per_byte; /* For COALESCE_COST. */
    struct link_speed speed;           /* For COALESCE_AUTO, */
    unsigned concurrency;              /* with the reads that may be in flight. */
};

/* Appends the reads for `wanted`, which is normalized, in order. Each wanted range lies in one
 * read. False when memory runs out. */
bool coalesce(const struct ranges *wanted, const struct coalesce_rule *rule, struct ranges *reads);

/* Set part of a rule from text: a size, `off`, `cost` or `auto`; and a positive size. */
bool coalesce_parse_gap(struct bytes text, struct coalesce_rule *rule, struct err *err);
bool coalesce_parse_max_span(struct bytes text, struct coalesce_rule *rule, struct err *err);

/* The rule's gap as coalesce_parse_gap() reads it, exactly: `64KiB`, `4772`, `off`. */
struct human coalesce_format_gap(const struct coalesce_rule *rule);

/* The measured speed, with S3's usual figures for what has not been measured. */
struct link_speed link_speed_or_typical(struct link_speed speed);

/* How long `reads` should take, in seconds, at the rule's speed and concurrency. */
double coalesce_expected_seconds(const struct ranges *reads, const struct coalesce_rule *rule);

/* Learns from one finished read. Both times are seconds since its request was sent. */
void link_speed_observe(struct link_speed *speed, double first_byte, double last_byte,
                        uint64_t bytes);
