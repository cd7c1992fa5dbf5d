/* Whole queries on made-up tables, for what the real ones do not have. */
#include "tests/unit/support/sample_table.h"

#define ENTRIES(...) ((const struct entry[]){__VA_ARGS__, {NULL, {0}}})
#define FILES_GROUP "files", "files-0000-0"
#define RECORD_GROUP "record_index", "record-index-0000-0"
#define ALL_RECORDS "hudi=records&index=record_index&prefix="

/* Commits 10, 20, 30 and 40 of a table that has the groups a and b in the partition p. */
static struct table_fixture *small_table(unsigned version, const char *indexes) {
    struct table_fixture *f = fixture_new(version, indexes, "hoodie.table.recordkey.fields=id");
    for (int time = 10; time <= 40; time += 10)
        fixture_commit(f, fixture_printf(f, "%d", time), "{}");
    fixture_put_records(f, FILES_GROUP, "10",
                        ENTRIES({"__all_partitions__", record_of_files(f, "p")},
                                {"p", record_of_files(f, "a_0_10.parquet:1 b_0_10.parquet:2")}));
    return f;
}

/* A block that puts the key k in a file group. */
static void append_move(struct table_fixture *f, struct text *log, const char *time,
                        const char *compacted, const char *file_id) {
    append_data_block(log, time, compacted, ENTRIES({"k", record_of_location(f, "p", file_id)}));
}

static void check_group(struct table_fixture *f, struct text *log, const char *file_id) {
    fixture_put_log(f, RECORD_GROUP, "10", log);
    memory_store_clear_cache(f->memory);
    const char *body = fixture_ask(f, ALL_RECORDS);
    if (file_id)
        assert_contains(body, fixture_printf(f, "\"fileId\":\"%s\"", file_id));
    else
        assert_string_equal(body, "");
}

static void check_refused(struct table_fixture *f, const char *query, enum err_kind kind,
                          const char *words) {
    struct err err = {0};
    memory_store_next_request(f->memory);
    memory_store_clear_cache(f->memory);
    assert_false(fixture_run(f, query, &err));
    assert_err(&err, kind, words);
}

static void deletes_and_rollbacks_apply_in_order(void **state) {
    (void)state;
    struct table_fixture *f = small_table(6, "files,record_index");
    struct text log = {0};
    append_move(f, &log, "10", NULL, "a");
    append_delete_block(&log, "20", "k");
    check_group(f, &log, NULL);

    append_delete_block(&log, "20", "k");
    append_move(f, &log, "30", NULL, "again");
    append_move(f, &log, "35", NULL, "uncommitted");
    check_group(f, &log, "again");

    append_move(f, &log, "10", NULL, "a");
    append_delete_block(&log, "20", "k");
    append_data_block(&log, "30", NULL, ENTRIES({"other", record_of_location(f, "p", "b")}));
    append_move(f, &log, "20", NULL, "cancelled");
    append_rollback_block(&log, "99", "20");
    check_group(f, &log, "a");

    /* The blocks of an instant apply where it first appears. */
    append_move(f, &log, "20", NULL, "first");
    append_move(f, &log, "30", NULL, "last");
    append_move(f, &log, "20", NULL, "second");
    check_group(f, &log, "last");
    fixture_free(f);
}

static void a_compacted_block_takes_the_place_of_those_it_replaces(void **state) {
    (void)state;
    struct table_fixture *f = small_table(6, "files,record_index");
    struct text log = {0};
    append_move(f, &log, "10", NULL, "old");
    append_move(f, &log, "20", NULL, "newer");
    append_move(f, &log, "30", "10", "compacted");
    append_move(f, &log, "40", "30", "compacted again");
    check_group(f, &log, "newer");

    append_move(f, &log, "10", NULL, "old");
    append_data_block(&log, "30", "10,20", ENTRIES({"z", record_of_location(f, "p", "b")}));
    check_group(f, &log, "b");
    assert_null(strstr(text_str(&f->body), "old"));

    append_move(f, &log, "10", NULL, "old");
    append_move(f, &log, "35", "10", "uncommitted");
    check_group(f, &log, "old");

    append_move(f, &log, "10", "20", "circle");
    append_move(f, &log, "20", "10", "circle");
    check_group(f, &log, "circle");
    fixture_free(f);
}

static void a_torn_block_is_refused_unless_nobody_needs_it(void **state) {
    (void)state;
    struct table_fixture *f = small_table(6, "files,record_index");
    struct text log = {0};
    append_move(f, &log, "35", NULL, "failed");
    log.len -= 100;
    for (size_t i = 0; i < 3 * MIB; i++) /* The search for the next block takes several reads. */
        text_putc(&log, '#');
    append_move(f, &log, "20", NULL, "torn");
    log.len -= 100;
    append_move(f, &log, "20", NULL, "written again");
    check_group(f, &log, "written again");

    append_move(f, &log, "10", NULL, "a");
    append_move(f, &log, "20", NULL, "torn");
    log.len -= 100;
    fixture_put_log(f, RECORD_GROUP, "10", &log);
    check_refused(f, ALL_RECORDS, ERR_CORRUPT, "torn");
    fixture_free(f);
}

static void no_damage_to_a_log_crashes_or_revives_a_key(void **state) {
    (void)state;
    struct table_fixture *f = small_table(9, "files,record_index");
    fixture_put_records(f, RECORD_GROUP, "10", ENTRIES({"k", record_of_location(f, "p", "a")}));
    struct text sound = {0};
    append_delete_block(&sound, "20", "k");
    /* All but the instant's digits and the key, which have no checksum to betray a change. */
    for (size_t at = 0; at < sound.len; at++) {
        if (sound.ptr[at] == 'k' || sound.ptr[at] == '2' || sound.ptr[at] == '0')
            continue;
        struct text log = {0};
        text_put(&log, text_bytes(&sound));
        log.ptr[at] ^= 0x7f;
        fixture_put_log(f, RECORD_GROUP, "20", &log);
        struct err err = {0};
        memory_store_next_request(f->memory);
        memory_store_clear_cache(f->memory);
        assert_true(fixture_run(f, ALL_RECORDS, &err) || err.kind == ERR_CORRUPT ||
                    err.kind == ERR_UNSUPPORTED);
        assert_int_equal(f->body.len, 0);
    }
    text_free(&sound);
    fixture_free(f);
}

static void file_lists_merge_by_name(void **state) {
    (void)state;
    struct table_fixture *f = small_table(9, "files");
    fixture_put_records(f, FILES_GROUP, "20",
                        ENTRIES({"p", record_of_files(f, "-b_0_10.parquet a_0_10.parquet:7")}));
    fixture_put_records(f, FILES_GROUP, "30",
                        ENTRIES({"p", record_of_files(f, "a_0_10.parquet:3 .c_30.log.1_0")}));
    assert_string_equal(fixture_ask(f, "hudi=files&format=csv"),
                        "partition,file_id,instant,base_file,base_size,log_files\n"
                        "p,a,10,s3://lake/t/p/a_0_10.parquet,7,\n"
                        "p,c,30,,,s3://lake/t/p/.c_30.log.1_0\n");
    fixture_free(f);
}

static void statistics_widen_unless_tight_and_bloom_filters_replace(void **state) {
    (void)state;
    struct table_fixture *f = small_table(9, "files,expr_index_e");
    struct bytes first = record_of_stats(f, -5, 9, 2, STATS_LOOSE);
    fixture_put_records(f, "expr_index_e", "expr-index-e-0000-0", "10",
                        ENTRIES({"bloom", record_of_bloom_filter(f, "old", false)}, {"gone", first},
                                {"gone bloom", record_of_bloom_filter(f, "x", false)},
                                {"loose", first}, {"tight", first}));
    fixture_put_records(f, "expr_index_e", "expr-index-e-0000-0", "20",
                        ENTRIES({"bloom", record_of_bloom_filter(f, "new", false)},
                                {"gone", record_of_stats(f, 0, 0, 0, STATS_DELETED)},
                                {"gone bloom", record_of_bloom_filter(f, "", true)},
                                {"loose", record_of_stats(f, 3, 10, 4, STATS_LOOSE)},
                                {"tight", record_of_stats(f, 3, 4, 1, STATS_TIGHT)}));
    const char *body = fixture_ask(f, "hudi=records&index=expr_index_e&prefix=");
    assert_contains(body,
                    "\"minValue\":{\"value\":-5},\"maxValue\":{\"value\":10},\"valueCount\":6");
    assert_contains(body, "\"minValue\":{\"value\":3},\"maxValue\":{\"value\":4},\"valueCount\":1");
    assert_contains(body, "\"bloomFilter\":\"bmV3\"");
    assert_null(strstr(body, "gone"));
    fixture_free(f);
}

static void a_partitioned_record_index_has_a_key_in_each_partition(void **state) {
    (void)state;
    struct table_fixture *f = small_table(9, "files,record_index");
    fixture_put_records(f, FILES_GROUP, "20",
                        ENTRIES({"__all_partitions__", record_of_files(f, "d=1-2")},
                                {"d=1-2", record_of_files(f, "c_0_20.parquet")}));
    /* "k" hashes to 107: the second of two groups. */
    struct entry none[] = {{"j", record_of_location(f, "p", "a")}, {NULL, {0}}};
    fixture_put_records(f, "record_index", "record-index-p-0000-0", "10", none);
    fixture_put_records(f, "record_index", "record-index-p-0001-0", "10",
                        ENTRIES({"k", record_of_location(f, "p", "b")}));
    fixture_put_records(f, "record_index", "record-index-d%3D1%2D2-0000-0", "20",
                        ENTRIES({"k", record_of_location(f, "d=1-2", "c")}));
    const char *body = fixture_ask(f, "hudi=locate&key=k&format=csv");
    assert_contains(body, "\nk,d=1-2,c,20,");
    assert_contains(body, "\nk,p,b,10,");
    body = fixture_ask(f, "hudi=locate&key=k&format=csv&partition=d%3D1-2");
    assert_contains(body, "\nk,d=1-2,c,20,");
    assert_null(strstr(body, "k,p,"));
    fixture_free(f);
}

static void a_path_out_of_the_table_is_never_given(void **state) {
    (void)state;
    struct table_fixture *f = small_table(9, "files");
    fixture_put_records(f, FILES_GROUP, "20",
                        ENTRIES({"../u", record_of_files(f, "x_0_10.parquet")},
                                {"__all_partitions__", record_of_files(f, "../u")}));
    fixture_put(f, "p/.hoodie_partition_metadata", BYTES(""));
    assert_string_equal(fixture_ask(f, "hudi=partitions"), "{\"partition\":\"p\"}\n");
    assert_contains(text_str(&f->headers), "x-keyhole-source: listing");
    assert_contains(text_str(&f->headers), "outside the table");
    fixture_free(f);
}

static void an_unsynced_commit_is_merged_in_and_reported(void **state) {
    (void)state;
    struct table_fixture *f = small_table(9, "files");
    fixture_put(f, ".hoodie/timeline/50_51.commit",
                BYTES("{\"partitionToWriteStats\":{\"q\":[{\"path\":\"q/n_0_50.parquet\","
                      "\"fileSizeInBytes\":9}]}}"));
    assert_contains(fixture_ask(f, "hudi=files&format=csv"),
                    "q,n,50,s3://lake/t/q/n_0_50.parquet,9,");
    assert_contains(text_str(&f->headers), "x-keyhole-source: metadata+timeline");
    assert_string_equal(fixture_ask(f, "hudi=sync&format=csv"), "finding,name\nunsynced,50\n");
    fixture_free(f);
}

static void many_partitions_come_in_batches_and_in_order(void **state) {
    (void)state;
    enum { COUNT = 700 };
    struct table_fixture *f = fixture_new(9, "files,record_index", "");
    struct entry files[COUNT + 2] = {0}, keys[COUNT + 1] = {0};
    struct text names = {0}, expected = {0}, query = {0};
    text_puts(&expected, "key,partition,file_id,instant,base_file,base_size,log_files\n");
    text_puts(&query, "hudi=locate&format=csv&missing=true&key=z");
    for (int i = 0; i < COUNT; i++) {
        const char *name = fixture_printf(f, "p%03d", i);
        files[i + 1] = (struct entry){name, record_of_files(f, "a_0_10.parquet")};
        keys[i] = (struct entry){name, record_of_location(f, name, i % 2 ? "a" : "replaced")};
        text_printf(&names, "%s ", name);
        if (i % 2)
            text_printf(&expected, "%s,%s,a,10,s3://lake/t/%s/a_0_10.parquet,0,\n", name, name,
                        name);
        if (i % 2 || i == COUNT - 2)
            text_printf(&query, "&key=%s", name);
    }
    files[0] = (struct entry){"__all_partitions__", record_of_files(f, text_str(&names))};
    fixture_commit(f, "10", "{}");
    fixture_put_records(f, FILES_GROUP, "10", files);
    fixture_put_records(f, RECORD_GROUP, "10", keys);
    expected.len -= strlen("p699,p699,a,10,s3://lake/t/p699/a_0_10.parquet,0,\n");
    text_puts(&expected,
              "p698,,,,,,\np699,p699,a,10,s3://lake/t/p699/a_0_10.parquet,0,\nz,,,,,,\n");
    assert_string_equal(fixture_ask(f, text_str(&query)), text_str(&expected));
    size_t lines = 0;
    for (const char *at = fixture_ask(f, "hudi=files"); (at = strchr(at, '\n')); at++)
        lines++;
    assert_int_equal(lines, COUNT);
    text_free(&names);
    text_free(&expected);
    text_free(&query);
    fixture_free(f);
}

/* A replace commit, a base file, and logs too large to be read whole, with two blocks each. */
static struct table_fixture *table_with_logs(int log_count) {
    enum { KEYS = 12000 };
    struct table_fixture *f = small_table(9, "files,record_index");
    struct entry *entries = arena_alloc(&f->arena, KEYS + 1, sizeof *entries);
    struct bytes location = record_of_location(f, "p", "a");
    for (int i = 0; i < KEYS; i++)
        entries[i] = (struct entry){fixture_printf(f, "k%05d", i), location};
    struct text base = {0};
    append_hfile(&base, entries);
    fixture_put(f, ".hoodie/metadata/record_index/record-index-0000-0_0_10.hfile",
                text_bytes(&base));
    text_free(&base);
    fixture_metadata_commit(f, "45");
    fixture_put(f, ".hoodie/timeline/45_46.replacecommit",
                BYTES("{\"partitionToReplaceFileIds\":{\"p\":[\"b\"]}}"));
    for (int i = 0; i < log_count; i++) {
        const char *time = fixture_printf(f, "%d", 50 + i);
        struct text log = {0};
        append_data_block(&log, time, NULL, entries);
        append_delete_block(&log, time, "k00007");
        fixture_put_log(f, RECORD_GROUP, time, &log);
        fixture_commit(f, time, "{}");
    }
    return f;
}

#define LOCATE "hudi=locate&key=k05000&key=k00007"

static uint64_t cold_round_trips(int log_count) {
    struct table_fixture *f = table_with_logs(log_count);
    const struct store_counts *counts = &f->memory->counts;
    assert_contains(fixture_ask(f, LOCATE), "\"file_id\":\"a\"");
    assert_contains(text_str(&f->headers), "keys-found: 1\n");
    uint64_t rounds = counts->rounds + counts->list_rounds;
    fixture_ask(f, LOCATE);
    assert_int_equal(counts->rounds, 0);
    assert_int_equal(counts->listings, 2);
    fixture_free(f);
    return rounds;
}

static void round_trips_do_not_grow_with_the_logs(void **state) {
    (void)state;
    uint64_t rounds = cold_round_trips(1);
    assert_in_range(rounds, 1, 10);
    assert_int_equal(cold_round_trips(20), rounds);
}

static void an_event_loop_answers_only_within_the_time_to_live(void **state) {
    (void)state;
    struct table_fixture *f = table_with_logs(1);
    f->options.timeline_ttl = 1000;
    const char *expected = fixture_printf(f, "%s", fixture_ask(f, LOCATE));
    uint64_t listed_at = f->memory->store.now;
    for (uint64_t age = 999; age <= 1000; age++) {
        struct err err = {0};
        memory_store_next_request(f->memory);
        f->memory->store.now = listed_at + age;
        f->memory->store.work_left = 64 * KIB;
        if (fixture_run(f, LOCATE, &err))
            assert_string_equal(text_str(&f->body), expected);
        assert_int_equal(err.kind, age < 1000 ? ERR_NONE : ERR_WOULD_BLOCK);
    }
    fixture_free(f);
}

/* Raises `*knob` by `stride` until the query meets no fault. */
static void sweep(struct table_fixture *f, const char *query, uint64_t *knob, uint64_t stride,
                  enum err_kind fault) {
    const char *expected = fixture_printf(f, "%s", fixture_ask(f, query));
    uint64_t normal = *knob;
    struct err err = {.kind = fault};
    for (*knob = 1; err.kind == fault; *knob += stride + *knob / 64) {
        err_clear(&err);
        memory_store_next_request(f->memory);
        memory_store_clear_cache(f->memory);
        assert_int_equal(f->memory->budget.used, 0);
        assert_true(fixture_run(f, query, &err) == (err.kind == ERR_NONE));
    }
    assert_ok(err.kind == ERR_NONE, &err);
    assert_string_equal(text_str(&f->body), expected);
    *knob = normal;
}

static void every_failed_read_or_allocation_is_reported_and_leaks_nothing(void **state) {
    (void)state;
    const char *queries[] = {LOCATE, "hudi=files&where=_hoodie_record_key='k00001'",
                             "hudi=files&as-of=0", "hudi=sync&validate=true",
                             "hudi=records&index=files&where=type=2"};
    struct table_fixture *f = table_with_logs(1);
    fixture_put_records(f, FILES_GROUP, "20", ENTRIES({"p", record_of_files(f, "c_0_20.parquet")}));
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        sweep(f, queries[i], &f->memory->failing_round, 1, ERR_ORIGIN);
        sweep(f, queries[i], &f->memory->budget.limit, 400, ERR_MEMORY);
    }
    fixture_free(f);
}

static void failures_in_a_complicated_table_leak_nothing(void **state) {
    (void)state;
    const char *query = "hudi=files&where=fare > 100";
    struct table_fixture *f = sample_table(9);
    sample_table_complicate(f);
    const char *answer = fixture_ask(f, query);
    assert_contains(answer, "city=a/f_0_10.parquet");
    assert_contains(answer, "\"bootstrap_file\":\"s3://old/s.parquet\"");
    assert_contains(answer, "city=b/h_0_10.parquet");
    assert_contains(answer, "city=b/y/x");
    sweep(f, query, &f->memory->failing_round, 1, ERR_ORIGIN);
    sweep(f, query, &f->memory->budget.limit, 400, ERR_MEMORY);
    fixture_free(f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deletes_and_rollbacks_apply_in_order),
        cmocka_unit_test(a_compacted_block_takes_the_place_of_those_it_replaces),
        cmocka_unit_test(a_torn_block_is_refused_unless_nobody_needs_it),
        cmocka_unit_test(no_damage_to_a_log_crashes_or_revives_a_key),
        cmocka_unit_test(file_lists_merge_by_name),
        cmocka_unit_test(statistics_widen_unless_tight_and_bloom_filters_replace),
        cmocka_unit_test(a_partitioned_record_index_has_a_key_in_each_partition),
        cmocka_unit_test(a_path_out_of_the_table_is_never_given),
        cmocka_unit_test(an_unsynced_commit_is_merged_in_and_reported),
        cmocka_unit_test(many_partitions_come_in_batches_and_in_order),
        cmocka_unit_test(round_trips_do_not_grow_with_the_logs),
        cmocka_unit_test(an_event_loop_answers_only_within_the_time_to_live),
        cmocka_unit_test(every_failed_read_or_allocation_is_reported_and_leaks_nothing),
        cmocka_unit_test(failures_in_a_complicated_table_leak_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
