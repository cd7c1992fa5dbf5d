#include "tests/unit/support/check.h"

#include "base/util.h"
#include "lake/cache_rules.h"

static void paths_show_their_place(void **state) {
    (void)state;
    static const char *const cases[][4] = {
        {"b/t/.hoodie/metadata/files/x.hfile", "metadata", "b/t", "b/t/.hoodie/metadata/files"},
        {"b/.hoodie/metadata/", "metadata", "b", ""},
        {"b/t/.hoodie/metadata/.hoodie/1.deltacommit", "timeline", "b/t", ""},
        {"b/t/.hoodie/metadata2", "timeline", "b/t", ""},
        {"b/t/.hoodie", "timeline", "b/t", ""},
        {"b/t/p/.hoodie_partition_metadata", "data", "", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct object_place place = object_place_of(bytes_str(cases[i][0]));
        assert_string_equal(area_names[place.area], cases[i][1]);
        assert_bytes(place.table, cases[i][2]);
        assert_bytes(place.index, cases[i][3]);
    }
}

static void only_base_and_log_files_of_an_index_are_metadata_files(void **state) {
    (void)state;
    static const struct {
        const char *key;
        bool expected;
    } cases[] = {
        {"t/.hoodie/metadata/files/x.hfile", true},
        {".hoodie/metadata/files/x.hfile", true},
        {"t/.hoodie/metadata/files/.files-0000-0_1.log.1_0-0-0", true},
        {"t/.hoodie/metadata/files/..files-0000-0_1.log.1_0-0-0.crc", false},
        {"t/.hoodie/metadata/files/.hoodie_partition_metadata", false},
        {"t/.hoodie/metadata/.hoodie/x.hfile", false},
        {"t/.hoodie/metadata/x.hfile", false},
        {"t/.hoodie/metadata/files/deeper/x.hfile", false},
        {"t/not.hoodie/metadata/files/x.hfile", false},
        {"x.hfile", false},
        {"", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if ((object_kind_of(bytes_str(cases[i].key)) == KIND_METADATA) != cases[i].expected)
            fail_msg("%s", cases[i].key);
}

static void patterns_match_bucket_and_key_across_slashes(void **state) {
    (void)state;
    const struct cache_rules rules = {
        .patterns = (const char *const[]){"b/*.orc", "lake/t/*.parquet"}, .pattern_count = 2};
    assert_true(is_immutable(&rules, BYTES("lake"), BYTES("t/p/x.parquet")));
    assert_false(is_immutable(&rules, BYTES("lake"), BYTES("u/p/x.parquet")));
    assert_false(is_immutable(&rules, BYTES("other"), BYTES("t/p/x.parquet")));
}

#define UUID "80a083e8-7026-4e79-81be-64bd76c43a11"
#define TIME "20250102030405678"

static void names_show_their_kind_and_their_commit(void **state) {
    (void)state;
    static const struct {
        const char *key;
        enum object_kind kind;
        const char *committed_table;
    } cases[] = {
        {"t/p/" UUID "-0_1-22-33_" TIME ".parquet", KIND_DATA, NULL},
        {UUID "-0_1-22-33_20210102030405.orc", KIND_DATA, NULL},
        {"t/p/." UUID "-0_" TIME ".log.1_0-1-2", KIND_DATA, NULL},
        {"t/p/." UUID "-0_" TIME ".log.1_0-1-2.cdc", KIND_DATA, NULL},
        {"t/p/." UUID "-0_" TIME ".log.1", KIND_NONE, NULL},
        {"t/p/." UUID "-0_1-22-33_" TIME ".parquet.crc", KIND_NONE, NULL},
        {"t/.hoodie/.temp/1/" UUID "-0_1-2-3_" TIME ".parquet.marker.CREATE", KIND_NONE, NULL},
        {"sales_2025-01-02_1.parquet", KIND_NONE, NULL},
        {"t/.hoodie/timeline/" TIME "_" TIME ".deltacommit", KIND_TIMELINE, "t/"},
        {"t/.hoodie/metadata/.hoodie/timeline/" TIME "_" TIME ".commit", KIND_TIMELINE,
         "t/.hoodie/metadata/"},
        {"t/.hoodie/timeline/" TIME "_" TIME ".savepoint", KIND_NONE, NULL},
        {"t/.hoodie/timeline/" TIME ".commit.requested", KIND_NONE, NULL},
        {"t/.hoodie/" TIME ".inflight", KIND_NONE, NULL},
        {".hoodie/" TIME ".commit", KIND_NUMBERED, ""},
        {"t/x.hoodie/" TIME ".commit", KIND_NONE, NULL},
        {"t/.hoodie/hoodie.properties", KIND_NONE, NULL},
        {"t/data/00000-0-" UUID ".parquet", KIND_DATA, NULL},
        {"t/data/d=1/00003-42-" UUID "-0-00001.parquet", KIND_DATA, NULL},
        {"t/data/00003-42-" UUID "-00001-deletes.puffin", KIND_DATA, NULL},
        {"t/metadata/" UUID "-m0.avro", KIND_TIMELINE, NULL},
        {"t/metadata/snap-123-1-" UUID ".avro", KIND_TIMELINE, NULL},
        {"t/metadata/00001-" UUID ".metadata.json", KIND_TIMELINE, "t/"},
        {"t/metadata/v3.metadata.json", KIND_NUMBERED, "t/"},
        {"t/metadata/version-hint.text", KIND_NONE, NULL},
        {"t/part-00000-" UUID "-c000.snappy.parquet", KIND_DATA, NULL},
        {"t/d=1/part-00000-" UUID ".c000.zstd.parquet", KIND_DATA, NULL},
        {"t/ab/deletion_vector_" UUID ".bin", KIND_DATA, NULL},
        {"t/_delta_log/00000000000000000010.checkpoint." UUID ".json", KIND_TIMELINE, NULL},
        {"t/_delta_log/00000000000000000010.checkpoint.parquet", KIND_NONE, NULL},
        {"t/_delta_log/00000000000000000010.json", KIND_NUMBERED, "t/"},
        {"t/_delta_log/_last_checkpoint", KIND_NONE, NULL},
        {"users/" UUID ".parquet", KIND_NONE, NULL},
        {"t/part-00000.parquet", KIND_NONE, NULL},
        {"t/", KIND_NONE, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct bytes key = bytes_str(cases[i].key), table;
        if (object_kind_of(key) != cases[i].kind ||
            is_commit_file(key, &table) != (cases[i].committed_table != NULL))
            fail_msg("%s", cases[i].key);
        if (cases[i].committed_table)
            assert_bytes(table, cases[i].committed_table);
    }
}

static void times_that_order_history_are_never_estimated(void **state) {
    (void)state;
    assert_true(needs_exact_time(BYTES("t/.hoodie/" TIME ".commit")));
    assert_true(needs_exact_time(BYTES("t/.hoodie/" TIME ".compaction.requested")));
    assert_true(needs_exact_time(BYTES("t/_delta_log/00000000000000000010.json")));
    assert_false(needs_exact_time(BYTES("t/.hoodie/timeline/" TIME "_" TIME ".commit")));
    assert_false(needs_exact_time(BYTES("t/.hoodie/.heartbeat/" TIME)));
}

static void kinds_are_read_as_people_write_them(void **state) {
    (void)state;
    struct err err = {0};
    unsigned kinds;
    assert_ok(cache_kinds_parse(BYTES("Metadata, numbered,"), &kinds, &err), &err);
    assert_int_equal(kinds, KIND_METADATA | KIND_NUMBERED);
    assert_ok(cache_kinds_parse(BYTES("none"), &kinds, &err), &err);
    assert_int_equal(kinds, 0);
    assert_false(cache_kinds_parse(BYTES("data,parquet"), &kinds, &err));
    assert_err(&err, ERR_INVALID, "parquet");
}

static void staleness_is_for_readers_and_small_objects(void **state) {
    (void)state;
    const struct cache_rules rules = {.ttl = 60, .max_staleness = 5};
    static const struct {
        struct origin_answer answer;
        uint64_t lifetime;
    } cases[] = {
        {{.kind = ANSWER_LISTING}, 5},
        {{.kind = ANSWER_NOT_FOUND}, 5},
        {{.kind = ANSWER_LISTING, .client_may_write = true}, 0},
        {{.kind = ANSWER_LISTING, .client_may_write = true, .has_sole_writer = true}, UINT64_MAX},
        {{.size = MIB}, 5},
        {{.size = MIB + 1}, 0},
        {{.size = 1, .client_may_write = true}, 0},
        {{.size = GIB, .is_immutable = true, .client_may_write = true}, 60},
        {{.size = GIB, .has_sole_writer = true}, 600},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(answer_lifetime(&rules, &cases[i].answer), cases[i].lifetime);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_show_their_place),
        cmocka_unit_test(only_base_and_log_files_of_an_index_are_metadata_files),
        cmocka_unit_test(patterns_match_bucket_and_key_across_slashes),
        cmocka_unit_test(names_show_their_kind_and_their_commit),
        cmocka_unit_test(times_that_order_history_are_never_estimated),
        cmocka_unit_test(kinds_are_read_as_people_write_them),
        cmocka_unit_test(staleness_is_for_readers_and_small_objects),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
