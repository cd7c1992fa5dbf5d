/* Real files, against a linear scan that knows nothing of indexes. */
#include <glob.h>

#include "base/cursor.h"
#include "seek/hfile/bloom.h"
#include "tests/unit/support/hfile_fixture.h"

static void scan_cells(struct bytes plain, bool has_mvcc, struct records *records) {
    struct cursor c = cursor_over(plain);
    while (c.rest.len > 0) {
        uint32_t key_size = cursor_be32(&c), value_size = cursor_be32(&c);
        struct cursor key = cursor_over(cursor_take(&c, key_size));
        records_add(records, cursor_take(&key, cursor_be16(&key)), cursor_take(&c, value_size));
        if (has_mvcc)
            cursor_vlong(&c);
        assert_false(c.overrun);
    }
}

/* Walks from header to header. These files are GZ or NONE, and version 3 or 2.0. */
static struct records scan_linearly(struct bytes file, bool has_mvcc, struct records *edges) {
    struct records records = {0};
    struct text plain = {0};
    bool is_version_3 = file.ptr[file.len - 1] == 3;
    for (struct cursor c = cursor_over(file);;) {
        struct bytes magic = cursor_take(&c, 8);
        if (bytes_is(magic, "IDXROOT2"))
            break;
        uint32_t on_disk = cursor_be32(&c), size = cursor_be32(&c);
        cursor_take(&c, is_version_3 ? 13 : 8);
        uint32_t stored_size = is_version_3 ? cursor_be32(&c) - 33 : on_disk;
        struct bytes stored = bytes_head(cursor_take(&c, on_disk), stored_size);
        assert_false(c.overrun);
        if (!bytes_is(magic, "DATABLK*"))
            continue;
        struct err err = {0};
        enum codec codec = bytes_starts_with(stored, BYTES("\x1f\x8b")) ? CODEC_GZ : CODEC_NONE;
        assert_ok(codec_decode(codec, stored, text_room(&plain, size), size, &err), &err);
        size_t first = records.count;
        scan_cells(bytes_of(plain.ptr, size), has_mvcc, &records);
        if (records.count > first) {
            records_add(edges, records.items[first].key, BYTES(""));
            records_add(edges, records.items[records.count - 1].key, BYTES(""));
        }
    }
    text_free(&plain);
    return records;
}

static struct records load(struct memory_store *memory, const char *path, struct records *edges) {
    struct text file = {0};
    read_file(path, &file);
    memory_store_put(memory, MEMORY_BUCKET, FILE_KEY, text_bytes(&file));
    struct records records = scan_linearly(text_bytes(&file), !strstr(path, "no_mvcc"), edges);
    text_free(&file);
    return records;
}

static int compare_records(const void *key, const void *record) {
    return bytes_compare(*(const struct bytes *)key, ((const struct record *)record)->key);
}

/* Checks against the run of records with this key, since all of them would take too long. */
static void ask_singly(struct memory_store *memory, const struct records *all, struct bytes key) {
    struct records run = {0};
    if (all->count > 0)
        run.items = bsearch(&key, all->items, all->count, sizeof *all->items, compare_records);
    while (run.items && run.items > all->items && bytes_equal(run.items[-1].key, key))
        run.items--;
    while (run.items && run.items + run.count < all->items + all->count &&
           bytes_equal(run.items[run.count].key, key))
        run.count++;
    assert_seek_finds(memory, &run, &(struct term){TERM_KEY, key, {0}}, 1);
}

static void ask_around(struct memory_store *memory, const struct records *all, struct bytes key) {
    /* Copies end with a NUL, which makes the very next key. */
    ask_singly(memory, all, bytes_of(key.ptr, key.len + 1));
    for (size_t cut = 1; cut <= 3 && cut <= key.len; cut++)
        ask_singly(memory, all, bytes_head(key, key.len - cut));
}

static void every_key_is_found_as_by_a_scan(void **state) {
    glob_t paths;
    assert_int_equal(glob(data_path("hfile"), 0, NULL, &paths), 0);
    struct text pattern = {0};
    text_printf(&pattern, "%s*/*.hfile", paths.gl_pathv[0]);
    globfree(&paths);
    assert_int_equal(glob(text_str(&pattern), 0, NULL, &paths), 0);
    assert_int_equal(paths.gl_pathc, 21);
    size_t in_new_files = 0;
    for (size_t f = 0; f < paths.gl_pathc; f++) {
        struct records edges = {0}, all = load(*state, paths.gl_pathv[f], &edges);
        assert_seek_finds(*state, &all, &PREFIX(""), 1);
        for (size_t i = 0; i < all.count; i++) {
            assert_true(i == 0 || compare_records(&all.items[i - 1].key, &all.items[i]) <= 0);
            ask_singly(*state, &all, all.items[i].key);
        }
        for (size_t i = 0; i < edges.count; i++)
            ask_around(*state, &all, edges.items[i].key);
        ask_singly(*state, &all, BYTES(""));
        ask_singly(*state, &all, BYTES("\xff"));
        in_new_files += strstr(paths.gl_pathv[f], "hudi_1_0") ? all.count : 0;
        records_free(&edges);
        records_free(&all);
    }
    assert_int_equal(in_new_files, 104200);
    globfree(&paths);
    text_free(&pattern);
}

/* The figures are those of apache/hudi-rs pull request 694. */
static void selects_the_published_bytes(void **state) {
    static const struct {
        const char *name;
        uint64_t levels, three_keys, full_scan;
    } files[] = {
        {"hfile/hudi_1_0_hbase_2_4_13_1KB_GZ_10000_large_keys_deep_index.hfile", 3, 418, 211524},
        {"hfile/hudi_1_0_hbase_2_4_13_16KB_GZ_20000_fake_first_key.hfile", 1, 2873, 110363},
        {"hfile/hudi_1_0_hbase_2_4_9_16KB_NONE_5000.hfile", 1, 49089, 295734},
    };
    struct memory_store *memory = *state;
    for (size_t f = 0; f < COUNT_OF(files); f++) {
        struct records edges = {0}, all = load(memory, data_path(files[f].name), &edges);
        if (all.count == 0)
            check_fail(__FILE__, __LINE__, "no records");
        const struct term three[] = {{TERM_KEY, all.items[0].key, {0}},
                                     {TERM_KEY, all.items[all.count / 2].key, {0}},
                                     {TERM_KEY, all.items[all.count - 1].key, {0}}};
        assert_seek_finds(memory, &all, three, COUNT_OF(three));
        assert_int_equal(memory->counts.selected_bytes, files[f].three_keys);
        assert_in_range(memory->counts.rounds, 2, files[f].levels + 1);
        assert_seek_finds(memory, &all, &PREFIX(""), 1);
        assert_int_equal(memory->counts.selected_bytes, files[f].full_scan);
        records_free(&edges);
        records_free(&all);
    }
}

/* The expected values are from Hadoop's MurmurHash class. */
static void bloom_hash_is_hadoops(void **state) {
    (void)state;
    assert_int_equal(bloom_hash(BYTES("__all_partitions__"), 0), 0xce2d2309);
    assert_int_equal(bloom_hash(BYTES("__all_partitions__"), 0xce2d2309), 0xb418759c);
    assert_int_equal(bloom_hash(BYTES("abc"), 0), 0x69d3cf87);
    assert_int_equal(bloom_hash(BYTES("\xc3\xa9"), 0), 0xe91c0273);
    assert_int_equal(bloom_hash(BYTES("\xc3\xa9"), 0xe91c0273), 0x6e360118);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        STORE_TEST(every_key_is_found_as_by_a_scan),
        STORE_TEST(selects_the_published_bytes),
        cmocka_unit_test(bloom_hash_is_hadoops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
