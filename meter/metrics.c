#include "meter/metrics.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/escape.h"

/* Upper bounds in microseconds, from a cache hit to a long download. One more bucket has none. */
static const uint64_t duration_bounds[DURATION_BUCKETS - 1] = {
    50,    100,   250,    500,    1000,   2500,    5000,    10000,
    25000, 50000, 100000, 250000, 500000, 1000000, 5000000, 30000000,
};

/* Counts one use of a value, and returns its place. */
static size_t count_label(struct labels *labels, const char *value) {
    size_t at = 0;
    while (at < labels->count && strncmp(labels->values[at], value, LABEL_SIZE - 1) != 0)
        at++;
    at = min_u64(at, MOST_LABELS - 1);
    if (at == labels->count)
        snprintf(labels->values[labels->count++], LABEL_SIZE, "%s",
                 at == MOST_LABELS - 1 ? "(other)" : value);
    labels->counts[at]++;
    return at;
}

void metrics_count(struct metrics *metrics, const struct bill *bill, const struct tally *tally) {
    if (bill_is_background(bill)) {
        totals_add(&metrics->background, &(struct totals){.tally = *tally});
        return;
    }
    struct op_metrics *op =
        &metrics->by_op[count_label(&metrics->ops, bill->op ? bill->op : "Unknown")];
    totals_add(&op->totals,
               &(struct totals){.requests = 1, .bytes_sent = bill->bytes_sent, .tally = *tally});
    op->by_status[min_u64(max_u64(bill->status / 100, 1), STATUS_CLASSES) - 1]++;
    op->incomplete += !bill->complete;

    size_t bucket = 0;
    while (bucket < COUNT_OF(duration_bounds) && bill->duration > duration_bounds[bucket] * 1000)
        bucket++;
    op->by_duration[bucket]++;
    op->seconds += (double)bill->duration / (double)SECOND;

    if (bill->source)
        count_label(&metrics->sources, bill->source);
    if (bill->projection)
        count_label(&metrics->projections, bill->projection);
    if (bill->projection_reason)
        count_label(&metrics->projection_reasons, bill->projection_reason);
}

void metric_begin(struct text *out, const char *type, const char *name, const char *help) {
    text_printf(out, "# HELP keyhole_%s %s\n# TYPE keyhole_%s %s\n", name, help, name, type);
}

/* Writes a sample as far as the end of its first label. */
static void open_sample(struct text *out, const char *name, const char *label, const char *value) {
    text_printf(out, "keyhole_%s{%s=\"", name, label);
    struct text printable = {0};
    text_printable(&printable, bytes_str(value));
    for (const char *c = text_str(&printable); *c; c++) {
        if (*c == '"' || *c == '\\')
            text_putc(out, '\\');
        text_putc(out, *c);
    }
    out->failed |= printable.failed;
    text_free(&printable);
    text_putc(out, '"');
}

void metric_sample(struct text *out, const char *name, const char *label, const char *label_value,
                   uint64_t value) {
    open_sample(out, name, label, label_value);
    text_printf(out, "} %" PRIu64 "\n", value);
}

void metric_counter(struct text *out, const char *name, uint64_t value, const char *help) {
    metric_begin(out, "counter", name, help);
    text_printf(out, "keyhole_%s %" PRIu64 "\n", name, value);
}

void metric_gauge(struct text *out, const char *name, uint64_t value, const char *help) {
    metric_begin(out, "gauge", name, help);
    text_printf(out, "keyhole_%s %" PRIu64 "\n", name, value);
}

static void put_label_counts(struct text *out, const char *name, const char *label,
                             const struct labels *labels, const char *help) {
    metric_begin(out, "counter", name, help);
    for (size_t i = 0; i < labels->count; i++)
        metric_sample(out, name, label, labels->values[i], labels->counts[i]);
}

static void put_requests(struct text *out, const struct metrics *metrics) {
    const char *name = "requests_total";
    metric_begin(out, "counter", name, "Requests answered, by operation and status class.");
    for (size_t op = 0; op < metrics->ops.count; op++) {
        for (int hundreds = 1; hundreds <= STATUS_CLASSES; hundreds++) {
            uint64_t count = metrics->by_op[op].by_status[hundreds - 1];
            if (count == 0)
                continue;
            open_sample(out, name, "op", metrics->ops.values[op]);
            text_printf(out, ",status=\"%dxx\"} %" PRIu64 "\n", hundreds, count);
        }
    }
    name = "incomplete_responses_total";
    metric_begin(out, "counter", name, "Responses cut short by either side.");
    for (size_t op = 0; op < metrics->ops.count; op++)
        metric_sample(out, name, "op", metrics->ops.values[op], metrics->by_op[op].incomplete);
}

#define DURATION "request_duration_seconds"

static void put_durations(struct text *out, const char *op_name, const struct op_metrics *op) {
    uint64_t count = 0;
    for (size_t i = 0; i < DURATION_BUCKETS; i++) {
        count += op->by_duration[i];
        open_sample(out, DURATION "_bucket", "op", op_name);
        if (i < COUNT_OF(duration_bounds))
            text_printf(out, ",le=\"%g\"", (double)duration_bounds[i] / 1e6);
        else
            text_puts(out, ",le=\"+Inf\"");
        text_printf(out, "} %" PRIu64 "\n", count);
    }
    open_sample(out, DURATION "_sum", "op", op_name);
    text_printf(out, "} %.6f\n", op->seconds);
    metric_sample(out, DURATION "_count", "op", op_name, count);
}

static void put_totals(struct text *out, const struct totals *all, const struct prices *prices) {
    const struct tally *tally = &all->tally;
    const char *calls = "origin_calls_total";
    metric_begin(out, "counter", calls, "Requests sent to the origin, retries included.");
#define X(kind, field)                                                                             \
    metric_sample(out, calls, "kind", &#field[strlen("calls_")], tally->calls_by_kind[kind]);
    CALL_COUNTERS(X)
#undef X
    const struct {
        const char *name;
        uint64_t value;
        const char *help;
    } counters[] = {
        {"origin_retries_total", tally->retries, "Calls beyond each read's first."},
        {"origin_unbilled_calls_total", tally_unbilled(tally, prices->store),
         "Calls that are free."},
        {"transferred_bytes_total", tally->bytes_transferred, "Body bytes from the origin."},
        {"uploaded_bytes_total", tally->bytes_uploaded, "Body bytes that the origin accepted."},
        {"selected_bytes_total", tally->bytes_selected, "Bytes of the blocks or ranges chosen."},
        {"cached_bytes_total", tally->bytes_cached, "Selected bytes that needed no read."},
        {"disk_bytes_total", tally->bytes_disk, "Those of them that came from disk."},
        {"gap_bytes_total", tally->bytes_gap, "Bytes read only to join two ranges."},
        {"ahead_bytes_total", tally->bytes_ahead, "Bytes read for later requests."},
        {"index_bytes_total", tally->bytes_index, "Bytes read to find the data."},
        {"wasted_bytes_total", tally->bytes_wasted, "Bytes of failed and abandoned calls."},
        {"sent_bytes_total", all->bytes_sent, "Body bytes sent to clients."},
        {"selected_blocks_total", tally->blocks, "Data blocks chosen."},
    };
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        metric_counter(out, counters[i].name, counters[i].value, counters[i].help);
    metric_begin(out, "counter", "cost_usd_total", "What the calls and bytes cost under --prices.");
    text_printf(out, "keyhole_cost_usd_total %.12g\n", totals_usd(all, prices));
}

void metrics_write(const struct metrics *metrics, const struct prices *prices,
                   struct ledger_counts ledger, struct text *out) {
    metric_begin(out, "gauge", "build_info", "The running version.");
    metric_sample(out, "build_info", "version", KEYHOLE_VERSION, 1);
    put_requests(out, metrics);

    struct totals all = metrics->background;
    metric_begin(out, "histogram", DURATION, "From arrival to the response's end.");
    for (size_t op = 0; op < metrics->ops.count; op++) {
        put_durations(out, metrics->ops.values[op], &metrics->by_op[op]);
        totals_add(&all, &metrics->by_op[op].totals);
    }
    put_totals(out, &all, prices);
    metric_counter(out, "origin_background_calls_total", metrics->background.tally.calls,
                   "Calls that no client asked for.");

    put_label_counts(out, "table_queries_total", "source", &metrics->sources,
                     "Table queries: metadata+timeline is a repair, listing a fallback.");
    put_label_counts(out, "projection_queries_total", "state", &metrics->projections,
                     "Table queries by the state of their projection.");
    put_label_counts(out, "projection_reasons_total", "reason", &metrics->projection_reasons,
                     "Why projections were disabled.");
    metric_counter(out, "ledger_written_records_total", ledger.written,
                   "Records written to the ledger.");
    metric_counter(out, "ledger_dropped_records_total", ledger.dropped,
                   "Records lost to a full or slow disk.");
}
