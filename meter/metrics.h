/* Counters for Prometheus. Start them zeroed; the meter holds its lock around every use. Labels
 * come from our own short lists of words, never from a request, and each list has room for only so
 * many. */
#pragma once

#include "base/text.h"
#include "meter/ledger.h"
#include "meter/totals.h"

enum { MOST_LABELS = 32, LABEL_SIZE = 64, DURATION_BUCKETS = 17, STATUS_CLASSES = 5 };

/* The values seen for one label. The last place is kept for "(other)". */
struct labels {
    char values[MOST_LABELS][LABEL_SIZE];
    uint64_t counts[MOST_LABELS];
    size_t count;
};

struct op_metrics {
    struct totals totals;
    uint64_t by_status[STATUS_CLASSES]; /* 1xx to 5xx. */
    uint64_t incomplete;
    uint64_t by_duration[DURATION_BUCKETS];
    double seconds;
};

struct metrics {
    struct labels ops;
    struct op_metrics by_op[MOST_LABELS];
    struct totals background;
    struct labels sources, projections, projection_reasons;
};

void metrics_count(struct metrics *metrics, const struct bill *bill, const struct tally *tally);

/* In Prometheus's text format. */
void metrics_write(const struct metrics *metrics, const struct prices *prices,
                   struct ledger_counts ledger, struct text *out);

/* Any part of the server publishes figures of its own with these, from a function that
 * write_metrics() in proxy/server.c calls on the admin thread. `name` follows "keyhole_", and a
 * counter's ends in "_total". */
void metric_counter(struct text *out, const char *name, uint64_t value, const char *help);
void metric_gauge(struct text *out, const char *name, uint64_t value, const char *help);

/* A metric with a label is begun once, as a "counter" or a "gauge", and has a sample for each of
 * the label's values. */
void metric_begin(struct text *out, const char *type, const char *name, const char *help);
void metric_sample(struct text *out, const char *name, const char *label, const char *label_value,
                   uint64_t value);
