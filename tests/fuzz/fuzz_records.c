/* Damaged metadata records in sound files, merged over sound ones. The input is a query, then a
 * record for each of four keys. */
#include "tests/fuzz/support/answers.h"

void fuzz_seeds(void) {
    struct table_fixture *t = sample_table(9);
    const struct bytes records[] = {
        record_of_files(t, "city=c -city=b"),
        record_of_files(t, "-g_0_10.parquet g_0_20.parquet:5 .f_30.log.1_0:6"),
        record_of_location(t, "city=b", "h"),
        record_of_stats(t, -5, 500, 2, STATS_LOOSE),
    };
    for (const char *const *query = sample_queries; *query; query++) {
        struct text input = {0};
        text_puts(&input, *query);
        for (size_t i = 0; i < COUNT_OF(records); i++) {
            text_puts(&input, PART);
            text_put(&input, records[i]);
        }
        seed_text(&input);
    }
    fixture_free(t);
}

void fuzz_one(struct bytes input) {
    const char *query = take_string(&input);
    struct bytes partitions = take_part(&input), files = take_part(&input);
    struct bytes location = take_part(&input), stats = take_part(&input);
    struct table_fixture *t = sample_table(9);
    fixture_put_records(t, "files", "files-0000-0", "20",
                        SAMPLE_ENTRIES({"__all_partitions__", partitions}, {"city=a", files}));
    fixture_put_records(t, "record_index", "record-index-0000-0", "20",
                        SAMPLE_ENTRIES({"k1", location}));
    fixture_put_records(t, "column_stats", "col-stats-0000-0", "20",
                        SAMPLE_ENTRIES({sample_stats_key(t), stats}));
    query_table(t, query);
    fixture_free(t);
}
