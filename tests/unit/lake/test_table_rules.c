/* The parts of table logic that read nothing. */
#include "lake/hudi/history.h"
#include "lake/hudi/index/keys.h"
#include "lake/hudi/index/log_file.h"
#include "lake/hudi/paths.h"
#include "lake/hudi/properties.h"
#include "lake/hudi/prune/path_values.h"
#include "proxy/query/parameters.h"
#include "tests/unit/support/check.h"

/* `names` are separated by spaces. */
static struct listing listing_of(const char *names, struct arena *arena) {
    struct listing folder = {.entries = arena_alloc(arena, 32, sizeof *folder.entries)};
    for (struct bytes rest = bytes_str(names); rest.len;)
        folder.entries[folder.count++] =
            (struct listed){.name = arena_string(arena, bytes_split(&rest, ' ')), .etag = "e"};
    return folder;
}

static void check_slices(unsigned version, const char *instants, const char *names,
                         const char *expected) {
    struct arena arena = {0};
    struct err err = {0};
    struct listing timeline_folder = listing_of(instants, &arena),
                   folder = listing_of(names, &arena);
    struct timeline timeline;
    struct table_files files = {0};
    struct file_slices slices = {0};
    assert_ok(timeline_parse(&timeline, &timeline_folder, &arena, &err) &&
                  table_files_add_listed(&files, &folder, &arena, &err),
              &err);
    table_files_sort(&files);
    assert_ok(slices_select(&files, BYTES(""), &(struct slice_rules){&timeline, version, {0}},
                            &arena, &slices, &err),
              &err);
    struct text chosen = {0};
    for (size_t i = 0; i < slices.count; i++)
        for (size_t f = 0; f < slice_file_count(&slices.items[i]); f++)
            text_printf(&chosen, "%s%.*s", chosen.len ? " " : "",
                        BYTES_ARG(slice_file(&slices.items[i], f)->name));
    assert_bytes(text_bytes(&chosen), expected);
    text_free(&chosen);
    arena_free(&arena);
}

static void a_log_belongs_to_the_base_that_it_completed_after(void **state) {
    (void)state;
    check_slices(8, "10_11.deltacommit 20_21.deltacommit 30_50.deltacommit 40_41.commit",
                 "a_0_10.hfile a_0_40.hfile .a_20.log.1_0 .a_30.log.1_0",
                 "a_0_40.hfile .a_30.log.1_0");
}

static void logs_apply_by_time_then_numeric_version(void **state) {
    (void)state;
    check_slices(8, "10_11.deltacommit 20_21.deltacommit",
                 ".a_20.log.1_0 .a_10.log.10_0 .a_10.log.9_1 .a_10.log.9_0 .a_10.log.1_0.cdc "
                 "..a_10.log.1_0.crc .hoodie_partition_metadata.parquet",
                 ".a_10.log.9_0 .a_10.log.9_1 .a_10.log.10_0 .a_20.log.1_0");
}

static void a_pending_compaction_keeps_the_old_base_and_all_logs(void **state) {
    (void)state;
    check_slices(6, "10.deltacommit 20.compaction.requested 20.compaction.inflight 30.inflight",
                 "a_0_10.parquet a_0_20.parquet .a_10.log.1_0 .a_20.log.1_0 b_0_30.parquet",
                 "a_0_10.parquet .a_10.log.1_0 .a_20.log.1_0");
}

static void only_what_precedes_the_active_timeline_is_archived(void **state) {
    (void)state;
    const char *files = "a_0_15.parquet b_0_35.parquet c_0_45.parquet";
    check_slices(6, "30.commit 40.commit", files, "a_0_15.parquet");
    check_slices(6, "10.commit 10.savepoint 30.commit", files, "a_0_15.parquet");
    check_slices(6, "10.commit 30.commit", files, "");
    check_slices(6, "30.commit 30.savepoint 50.restore", files, "a_0_15.parquet");
    check_slices(6, "10.commit 10.savepoint 40.commit 40.savepoint", files,
                 "a_0_15.parquet b_0_35.parquet");
    check_slices(6, "10.clean 30.commit", files, "a_0_15.parquet");
    check_slices(6, "30.inflight", files, "");
    check_slices(8, "00000000000000001_99.deltacommit 30_31.deltacommit", files, "a_0_15.parquet");
}

static void hashes_keys_as_the_real_tables_do(void **state) {
    (void)state;
    struct text key = {0};
    key_put_name_hash(&key, BYTES("fare"));
    key_put_name_hash(&key, BYTES("city=chennai"));
    key_put_file_hash(
        &key, BYTES("6e1d5cc4-c487-487d-abbe-fe9b30b1c0cc-0_2-986-2794_20251220210108078.parquet"));
    assert_bytes(text_bytes(&key), "k6A0EIIbKbU=qWIoUqdwX74=GoG4A9Jy7kiL0iv8qAjREw==");
    assert_int_equal(key_group(text_bytes(&key), INT32_MAX), 44895919);
    assert_int_equal(key_group(BYTES("polygenelubricants"), 10), 8); /* The least int. */
    assert_int_equal(key_group(BYTES("é😀"), INT32_MAX), 1996812);
    text_free(&key);
}

static void escapes_secondary_keys(void **state) {
    (void)state;
    struct text text = {0};
    key_put_secondary_prefix(&text, BYTES("a$\\"));
    assert_bytes(text_bytes(&text), "a\\$\\\\$");
    text.len = 0;
    key_put_secondary_target(&text, BYTES("a\\$\\\\$k\\$1"));
    assert_bytes(text_bytes(&text), "k$1");
    text_free(&text);
}

static void reads_properties_however_they_were_saved(void **state) {
    (void)state;
    struct arena arena = {0};
    struct params all = {0};
    struct err err = {0};
    assert_ok(properties_parse(BYTES("\xef\xbb\xbf# a=comment\r\n\r\n  a = x\\:y \r\n! other\n"
                                     "b\\ c:one,\\\n   two\nd \\u00e9\\uD83D\\uDE00\ne=1\ne=2\\"),
                               &arena, &all, &err),
              &err);
    assert_bytes(properties_get(&all, "a"), "x:y");
    assert_bytes(properties_get(&all, "b c"), "one,two");
    assert_bytes(properties_get(&all, "d"), "é😀");
    assert_bytes(properties_get(&all, "e"), "2");
    assert_int_equal(all.count, 5);
    arena_free(&arena);
}

static void refuses_paths_that_leave_the_table(void **state) {
    (void)state;
    const char *bad[] = {"..", "a/../b", "/a", "a/", "a//b", "./a"};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(path_is_safe(bytes_str(bad[i])));
    assert_false(path_is_safe(BYTES("a\0b")));
    assert_true(path_is_safe(BYTES("a=..b/.c")));
}

static void reads_delete_blocks(void **state) {
    (void)state;
    struct err err = {0};
    /* The ordering values are a double and an array of one string. */
    struct bytes block = BYTES("\0\0\0\x03\0\0\0\x1a\x04"
                               "\x02\x02z\0\x0a\0\0\0\0\0\0\0\0"
                               "\x02\x02y\0\x18\x02\x02\x0e\x02s\0\0");
    struct deletes *deletes = deletes_parse(block, NULL, &err);
    assert_ok(deletes, &err);
    assert_string_equal(names_join(&deletes->keys).text, "y, z");
    deletes_release(deletes);
    for (size_t len = 0; len < block.len; len++, err_clear(&err)) {
        assert_null(deletes_parse(bytes_head(block, len), NULL, &err));
        assert_err(&err, ERR_CORRUPT, "damaged");
    }
    assert_null(deletes_parse(BYTES("\0\0\0\x02\0\0\0\0"), NULL, &err));
    assert_err(&err, ERR_UNSUPPORTED, "Kryo");
}

static void check_time(const char *text, const char *expected) {
    struct arena arena = {0};
    struct params params = {0};
    struct err err = {0};
    struct bytes time;
    assert_true(params_add(&params, &arena, BYTES("as-of"), bytes_str(text)));
    if (parameter_instant(&params, "as-of", &arena, &time, &err))
        assert_bytes(time, expected);
    else
        assert_err(&err, ERR_INVALID, expected);
    arena_free(&arena);
}

static void reads_instants_as_people_write_them(void **state) {
    (void)state;
    check_time("20250131235959123", "20250131235959123");
    check_time("2025-01-31 23:59:59.123", "20250131235959123");
    check_time("2025-01-31T23:59:59", "20250131235959999");
    check_time("2025-01-31", "20250131000000000");
    check_time("0", "00000000000000000");
    check_time("2025-01-31T23:59:59-05:00", "no instant");
    check_time("2025-1-3 10:00:00", "no instant");
    check_time("1738367999", "no instant");
    check_time("2025", "no instant");
    check_time("", "no instant");
}

static size_t values_in_path(const char *properties, const char *path, struct arena *arena,
                             struct column_stats *out) {
    struct table_config config;
    struct err err = {0};
    const char *file = arena_printf(arena, "hoodie.table.version=8\n%s", properties);
    assert_ok(config_parse(&config, bytes_str(file), arena, &err), &err);
    return path_values(&config, &(struct column){.name = BYTES("b"), .kind = VALUE_STRING},
                       bytes_str(path), false, arena, out);
}

#define TWO_FIELDS "hoodie.table.partition.fields=a,b\n"

static void reads_partition_values_only_where_they_are_certain(void **state) {
    (void)state;
    struct arena arena = {0};
    struct column_stats out[MAX_PATH_VALUES];
    assert_int_equal(values_in_path(TWO_FIELDS
                                    "hoodie.datasource.write.hive_style_partitioning=true\n"
                                    "hoodie.datasource.write.partitionpath.urlencode=true",
                                    "a=1/b=x%2Fy+z", &arena, out),
                     1);
    assert_bytes(out[0].min.bytes, "x/y+z");
    assert_int_equal(values_in_path(TWO_FIELDS, "1/__HIVE_DEFAULT_PARTITION__", &arena, out), 2);
    assert_int_equal(out[0].null_count, 1);
    assert_int_equal(values_in_path(TWO_FIELDS, "1/x/y", &arena, out), 0);
    assert_int_equal(
        values_in_path(TWO_FIELDS "hoodie.table.keygenerator.type=TIMESTAMP", "1/x", &arena, out),
        0);
    assert_int_equal(
        values_in_path(TWO_FIELDS "hoodie.table.keygenerator.class=my.Own", "1/x", &arena, out), 0);
    arena_free(&arena);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_log_belongs_to_the_base_that_it_completed_after),
        cmocka_unit_test(logs_apply_by_time_then_numeric_version),
        cmocka_unit_test(a_pending_compaction_keeps_the_old_base_and_all_logs),
        cmocka_unit_test(only_what_precedes_the_active_timeline_is_archived),
        cmocka_unit_test(hashes_keys_as_the_real_tables_do),
        cmocka_unit_test(escapes_secondary_keys),
        cmocka_unit_test(reads_properties_however_they_were_saved),
        cmocka_unit_test(refuses_paths_that_leave_the_table),
        cmocka_unit_test(reads_delete_blocks),
        cmocka_unit_test(reads_instants_as_people_write_them),
        cmocka_unit_test(reads_partition_values_only_where_they_are_certain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
