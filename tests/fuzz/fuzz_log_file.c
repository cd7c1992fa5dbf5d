/* A damaged log file on top of a record index. The input is the log. */
#include "tests/fuzz/support/answers.h"

void fuzz_seeds(void) {
    struct table_fixture *t = sample_table(6);
    const struct entry *moved = SAMPLE_ENTRIES({"k1", record_of_location(t, "city=b", "h")});
    struct text log = {0};
    append_delete_block(&log, "20", "k1");
    append_delete_block(&log, "30", "k2");
    append_rollback_block(&log, "99", "30");
    seed_text(&log);

    append_delete_block(&log, "25", "torn");
    log.len -= 10;
    append_delete_block(&log, "30", "k3");
    seed_text(&log);

    append_delete_block(&log, "20", "k1");
    append_data_block(&log, "30", "10,20", moved);
    seed_text(&log);
    fixture_free(t);
}

void fuzz_one(struct bytes input) {
    struct table_fixture *t = sample_table(input.len % 2 ? 6 : 9);
    fixture_put(t, ".hoodie/metadata/record_index/.record-index-0000-0_10.log.2_0-0-0", input);
    query_table(t, "hudi=records&index=record_index&prefix=");
    fixture_free(t);
}
