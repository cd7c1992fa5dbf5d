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

/* Writes one family of samples at a time. */
struct metrics_page {
    struct text *out;
    const char *family;
};

static void begin(struct metrics_page *page, const char *type, const char *family,
                  const char *help) {
    page->family = family;
    text_printf(page->out, "# HELP keyhole_%s %s\n# TYPE keyhole_%s %s\n", family, help, family,
                type);
}

/* Writes a sample as far as the end of its first label. */
static void put_label(struct metrics_page *page, const char *suffix, const char *label,
                      const char *value) {
    text_printf(page->out, "keyhole_%s%s{%s=\"", page->family, suffix, label);
    struct text printable = {0};
    text_printable(&printable, bytes_str(value));
    for (const char *c = text_str(&printable); *c; c++) {
        if (*c == '"' || *c == '\\')
            text_putc(page->out, '\\');
        text_putc(page->out, *c);
    }
    page->out->failed |= printable.failed;
    text_free(&printable);
    text_putc(page->out, '"');
}

static void put_labelled(struct metrics_page *page, const char *label, const char *value,
                         uint64_t count) {
    put_label(page, "", label, value);
    text_printf(page->out, "} %" PRIu64 "\n", count);
}

static void put_single(struct metrics_page *page, const char *type, const char *family,
                       uint64_t value, const char *help) {
    begin(page, type, family, help);
    text_printf(page->out, "keyhole_%s %" PRIu64 "\n", family, value);
}

static void put_label_counts(struct metrics_page *page, const char *family, const char *label,
                             const struct labels *labels, const char *help) {
    begin(page, "counter", family, help);
    for (size_t i = 0; i < labels->count; i++)
        put_labelled(page, label, labels->values[i], labels->counts[i]);
}

static void put_requests(struct metrics_page *page, const struct metrics *metrics) {
    begin(page, "counter", "requests_total", "Requests answered, by operation and status class.");
    for (size_t op = 0; op < metrics->ops.count; op++) {
        for (int hundreds = 1; hundreds <= STATUS_CLASSES; hundreds++) {
            uint64_t count = metrics->by_op[op].by_status[hundreds - 1];
            if (count == 0)
                continue;
            put_label(page, "", "op", metrics->ops.values[op]);
            text_printf(page->out, ",status=\"%dxx\"} %" PRIu64 "\n", hundreds, count);
        }
    }
    begin(page, "counter", "incomplete_responses_total", "Responses cut short by either side.");
    for (size_t op = 0; op < metrics->ops.count; op++)
        put_labelled(page, "op", metrics->ops.values[op], metrics->by_op[op].incomplete);
}

static void put_histogram(struct metrics_page *page, const char *name,
                          const struct op_metrics *op) {
    uint64_t count = 0;
    for (size_t i = 0; i < DURATION_BUCKETS; i++) {
        count += op->by_duration[i];
        put_label(page, "_bucket", "op", name);
        if (i < COUNT_OF(duration_bounds))
            text_printf(page->out, ",le=\"%g\"", (double)duration_bounds[i] / 1e6);
        else
            text_puts(page->out, ",le=\"+Inf\"");
        text_printf(page->out, "} %" PRIu64 "\n", count);
    }
    put_label(page, "_sum", "op", name);
    text_printf(page->out, "} %.6f\n", op->seconds);
    put_label(page, "_count", "op", name);
    text_printf(page->out, "} %" PRIu64 "\n", count);
}

static void put_totals(struct metrics_page *page, const struct totals *all,
                       const struct prices *prices) {
    const struct tally *tally = &all->tally;
    begin(page, "counter", "origin_calls_total", "Requests sent to the origin, retries included.");
#define X(kind, field)                                                                             \
    put_labelled(page, "kind", &#field[strlen("calls_")], tally->calls_by_kind[kind]);
    CALL_COUNTERS(X)
#undef X
    const struct {
        const char *family;
        uint64_t value;
        const char *help;
    } counters[] = {
        {"origin_retries_total", tally->retries, "Calls beyond each read's first."},
        {"transferred_bytes_total", tally->bytes_transferred, "Body bytes from the origin."},
        {"selected_bytes_total", tally->bytes_selected, "Bytes of the blocks or ranges chosen."},
        {"cached_bytes_total", tally->bytes_cached, "Selected bytes that needed no read."},
        {"gap_bytes_total", tally->bytes_gap, "Bytes read only to join two ranges."},
        {"ahead_bytes_total", tally->bytes_ahead, "Bytes read for later requests."},
        {"index_bytes_total", tally->bytes_index, "Bytes read to find the data."},
        {"wasted_bytes_total", tally->bytes_wasted, "Bytes of failed and abandoned calls."},
        {"sent_bytes_total", all->bytes_sent, "Body bytes sent to clients."},
        {"selected_blocks_total", tally->blocks, "Data blocks chosen."},
    };
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        put_single(page, "counter", counters[i].family, counters[i].value, counters[i].help);
    begin(page, "counter", "cost_usd_total", "What the calls and bytes cost under --prices.");
    text_printf(page->out, "keyhole_cost_usd_total %.12g\n", totals_usd(all, prices));
}

static void put_gauges(struct metrics_page *page, const struct gauges *now) {
    put_single(page, "counter", "cache_hits_total", now->cache_hits, "Cache lookups that hit.");
    put_single(page, "counter", "cache_misses_total", now->cache_misses, "Those that missed.");
    put_single(page, "counter", "cache_evictions_total", now->cache_evictions,
               "Items dropped from the cache to make room.");
    put_single(page, "gauge", "cache_bytes", now->cache_bytes, "Memory held by the cache.");
    put_single(page, "gauge", "cache_limit_bytes", now->cache_limit, "The --cache-size.");
    put_single(page, "gauge", "cache_items", now->cache_items, "Items in the cache.");
    put_single(page, "gauge", "memory_bytes", now->memory_bytes, "Memory held by requests.");
    put_single(page, "gauge", "memory_limit_bytes", now->memory_limit, "The --memory-limit.");
    put_single(page, "gauge", "connections", now->connections, "Open client connections.");
    put_single(page, "gauge", "reads_in_flight", now->reads_in_flight, "Origin reads under way.");
}

void metrics_write(const struct metrics *metrics, const struct prices *prices,
                   const struct gauges *gauges, struct ledger_counts ledger, struct text *out) {
    struct metrics_page page = {.out = out};
    begin(&page, "gauge", "build_info", "The running version.");
    put_labelled(&page, "version", KEYHOLE_VERSION, 1);
    put_requests(&page, metrics);

    struct totals all = {0};
    begin(&page, "histogram", "request_duration_seconds", "From arrival to the response's end.");
    for (size_t op = 0; op < metrics->ops.count; op++) {
        put_histogram(&page, metrics->ops.values[op], &metrics->by_op[op]);
        totals_add(&all, &metrics->by_op[op].totals);
    }
    put_totals(&page, &all, prices);

    put_label_counts(&page, "table_queries_total", "source", &metrics->sources,
                     "Table queries: metadata+timeline is a repair, listing a fallback.");
    put_label_counts(&page, "projection_queries_total", "state", &metrics->projections,
                     "Table queries by the state of their projection.");
    put_label_counts(&page, "projection_reasons_total", "reason", &metrics->projection_reasons,
                     "Why projections were disabled.");
    put_gauges(&page, gauges);
    put_single(&page, "counter", "ledger_written_records_total", ledger.written,
               "Records written to the ledger.");
    put_single(&page, "counter", "ledger_dropped_records_total", ledger.dropped,
               "Records lost to a full or slow disk.");
}
