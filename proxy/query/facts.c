#include "proxy/query/facts.h"

#include <stdio.h>

#include "base/text.h"

static const char *const prune_headers[PRUNE_STEPS] = {
    [PARTITIONS_BY_VALUE] = "x-keyhole-partitions-pruned-by-value",
    [PARTITIONS_BY_STATS] = "x-keyhole-partitions-pruned-by-stats",
    [PARTITIONS_BY_INDEX] = "x-keyhole-partitions-pruned-by-index",
    [SLICES_BY_RECORD_INDEX] = "x-keyhole-slices-pruned-by-record-index",
    [SLICES_BY_SECONDARY_INDEX] = "x-keyhole-slices-pruned-by-secondary-index",
    [SLICES_BY_COLUMN_STATS] = "x-keyhole-slices-pruned-by-column-stats",
};

const char *prune_step_word(enum prune_step step) {
    return prune_headers[step] + strlen("x-keyhole-");
}

const char *listing_source_word(enum listing_source source) {
    static const char *const words[] = {[SOURCE_METADATA] = "metadata",
                                        [SOURCE_REPAIRED] = "metadata+timeline",
                                        [SOURCE_STORAGE] = "listing"};
    return words[source];
}

const char *projection_outcome_word(enum projection_outcome outcome) {
    static const char *const words[] = {[PROJECTION_NONE] = "none",
                                        [PROJECTION_USED] = "used",
                                        [PROJECTION_STALE] = "stale",
                                        [PROJECTION_DISABLED] = "disabled"};
    return words[outcome];
}

static void add_count(struct header_sink *sink, const char *name, uint64_t count) {
    char digits[DECIMAL_SIZE];
    sink->add(sink, name, format_u64(digits, count));
}

/* A header is ASCII, and a sentence may quote any name. */
static void add_sentence(struct header_sink *sink, const char *name, const char *sentence) {
    char text[512];
    snprintf(text, sizeof text, "%s", sentence);
    for (char *c = text; *c; c++)
        if ((uint8_t)*c < ' ' || (uint8_t)*c > '~')
            *c = '?';
    sink->add(sink, name, text);
}

static void add_table(struct header_sink *sink, const struct table *table) {
    sink->add(sink, "x-keyhole-source", listing_source_word(table->source));
    if (table->fallback_reason)
        add_sentence(sink, "x-keyhole-fallback-reason", table->fallback_reason);
    if (table->is_stale)
        sink->add(sink, "x-keyhole-stale", "true");
    sink->add(sink, "x-keyhole-commits", table->snapshot->commits);
    const struct instant *latest = timeline_latest_commit(&table->snapshot->data);
    if (latest) {
        char time[32];
        snprintf(time, sizeof time, "%.*s", BYTES_ARG(latest->time));
        sink->add(sink, "x-keyhole-instant", time);
    }
}

static void add_projections(struct header_sink *sink, const struct projection_usage *usage) {
    sink->add(sink, "x-keyhole-projection", projection_outcome_word(usage->outcome));
    if (usage->outcome == PROJECTION_DISABLED)
        sink->add(sink, "x-keyhole-projection-reason", mismatch_word(usage->reason));
}

void facts_to_headers(const struct answer_facts *facts, struct header_sink *sink) {
    if (facts->table)
        add_table(sink, facts->table);
    if (facts->projections)
        add_projections(sink, facts->projections);
    for (size_t step = 0; facts->pruned && step < PRUNE_STEPS; step++)
        add_count(sink, prune_headers[step], facts->pruned[step]);
    if (facts->selector)
        add_count(sink, "x-keyhole-keys-requested", facts->selector->keys.count);
    if (facts->tally)
        add_count(sink, "x-keyhole-keys-found", facts->tally->found);
    if (facts->hint.first_key || facts->hint.cause)
        add_sentence(sink, "x-keyhole-hint", hint_to_text(&facts->hint).text);
    if (facts->sync != SYNC_UNCHECKED)
        sink->add(sink, "x-keyhole-in-sync", facts->sync == SYNC_HOLDS ? "true" : "false");
}
