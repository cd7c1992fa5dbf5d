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
        if (is_metadata_file(bytes_str(cases[i].key)) != cases[i].expected)
            fail_msg("%s", cases[i].key);
}

static void patterns_match_bucket_and_key_across_slashes(void **state) {
    (void)state;
    const struct cache_rules rules = {(const char *const[]){"b/*.orc", "lake/t/*.parquet"}, 2};
    assert_true(is_immutable(&rules, BYTES("lake"), BYTES("t/p/x.parquet")));
    assert_false(is_immutable(&rules, BYTES("lake"), BYTES("u/p/x.parquet")));
    assert_false(is_immutable(&rules, BYTES("other"), BYTES("t/p/x.parquet")));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_show_their_place),
        cmocka_unit_test(only_base_and_log_files_of_an_index_are_metadata_files),
        cmocka_unit_test(patterns_match_bucket_and_key_across_slashes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
