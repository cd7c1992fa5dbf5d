#include "audit/visit.h"

static int compare_objects(const struct logged_round *a, const struct logged_round *b) {
    int order = bytes_compare(a->key, b->key);
    return order ? order : bytes_compare(a->bucket, b->bucket);
}

static int by_object_then_order(const void *left, const void *right) {
    const struct logged_round *a = left, *b = right;
    int order = compare_objects(a, b);
    return order ? order : compare_u64(a->order, b->order);
}

void record_group_rounds(struct log_record *record) {
    bool is_grouped = true;
    for (size_t i = 0; i < record->round_count; i++) {
        record->rounds[i].order = i;
        is_grouped &= i == 0 || compare_objects(&record->rounds[i - 1], &record->rounds[i]) <= 0;
    }
    if (!is_grouped)
        qsort(record->rounds, record->round_count, sizeof *record->rounds, by_object_then_order);
}

bool record_next_visit(const struct log_record *record, struct visit *visit) {
    size_t first = visit->end, end = first + 1;
    if (first >= record->round_count)
        return false;
    const struct logged_round *rounds = record->rounds;
    while (end < record->round_count && compare_objects(&rounds[first], &rounds[end]) == 0)
        end++;
    *visit = (struct visit){record, &rounds[first], end - first, end};
    return true;
}

uint64_t visit_object_size(const struct visit *visit) {
    uint64_t size = UINT64_MAX;
    for (size_t i = 0; i < visit->count && size == UINT64_MAX; i++)
        size = visit->rounds[i].object_size;
    return size;
}

uint64_t ranges_size_shared(const struct ranges *a, const struct ranges *b) {
    uint64_t size = 0;
    for (size_t i = 0; i < a->count; i++)
        size += ranges_size_within(b, a->items[i]);
    return size;
}

struct totals visit_totals(const struct visit *visit) {
    struct tally tally = {0};
    for (size_t i = 0; i < visit->count; i++) {
        const struct logged_round *round = &visit->rounds[i];
        uint64_t read = ranges_size(&round->read);
        tally.calls += round->read.count;
        tally.bytes_transferred += read;
        if (round->why != PURPOSE_DATA) {
            *(round->why == PURPOSE_INDEX ? &tally.bytes_index : &tally.bytes_ahead) += read;
            continue;
        }
        uint64_t wanted = ranges_size(&round->wanted);
        uint64_t fetched = ranges_size_shared(&round->missing, &round->read);
        tally.bytes_selected += wanted;
        tally.bytes_cached += wanted - min_u64(wanted, fetched);
        tally.bytes_gap += read - fetched;
    }
    tally.calls_by_kind[CALL_GET] = tally.calls;
    return (struct totals){.tally = tally};
}
