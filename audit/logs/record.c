#include "audit/logs/record.h"

bool record_parse(struct bytes line, struct record_scratch *scratch, struct log_record *record,
                  struct err *err) {
    *record = (struct log_record){.object_size = UINT64_MAX, .totals.requests = 1};
    scratch->strings.len = scratch->ranges.count = scratch->rounds.count = 0;
    if (!text_room(&scratch->strings, 2 * line.len) ||
        !array_reserve(&scratch->ranges, line.len / strlen("[0,1]") + 1))
        return err_no_memory(err);
    return bytes_starts_with(line, BYTES("{")) ? ledger_record_parse(line, scratch, record, err)
                                               : access_record_parse(line, scratch, record, err);
}

void record_scratch_free(struct record_scratch *scratch) {
    text_free(&scratch->strings);
    array_free(&scratch->ranges);
    array_free(&scratch->rounds);
}

bool record_time(time_t seconds, uint64_t *time) {
    *time = (uint64_t)seconds * SECOND;
    return seconds >= 0 && (uint64_t)seconds < INT64_MAX / SECOND;
}
