#include "lake/projection/manifest.h"

#include "tests/unit/support/check.h"

/* Version 1 as it is stored, up to its checksum. */
static const char stored[] =
    "{\"version\":1,\"built\":7,\"table\":\"s3://lake/t\",\"index\":\"record_index\","
    "\"by\":[\"partition\"],\"definition\":\"d\",\"first_time\":\"0\",\"first_mark\":\"m\",\n"
    "\"groups\":[\n"
    "{\"id\":\"g0\",\"file\":{\"name\":\"a.hfile\",\"etag\":\"\\\"e\\\"\",\"size\":9000},"
    "\"tail_size\":5000,\"records\":3,\"tags\":[16],\"schemas\":[0],"
    "\"logs\":[{\"name\":\".log\",\"etag\":\"l\",\"size\":80}],"
    "\"base\":{\"name\":\"base\",\"etag\":\"b\",\"size\":1},"
    "\"applied\":[\"1\",\"3\"],\"skipped\":[\"2\"]}],\n"
    "\"retired\":[{\"name\":\"old.hfile\",\"since\":5}],\n"
    "\"schemas\":[\"\\\"long\\\"\"]";

/* The stored form with one replacement, and a checksum that suits it. */
static struct text edited(const char *from, const char *to) {
    struct text file = {0};
    size_t at = bytes_find(BYTES(stored), bytes_str(from));
    assert_true(at != BYTES_NOT_FOUND);
    text_printf(&file, "%.*s%s%s", (int)at, stored, to, stored + at + strlen(from));
    struct bytes content = text_bytes(&file);
    text_printf(&file, ",\n\"checksum\":\"%s\"}\n", digest_of(&content, 1).text);
    return file;
}

static void version_1_is_read_and_written_back(void **state) {
    (void)state;
    struct err err = {0};
    struct budget budget = {.limit = MIB};
    struct text file = edited("{", "{"), again = {0};
    struct manifest *manifest = manifest_parse(text_bytes(&file), &budget, &err);
    assert_ok(manifest, &err);
    assert_int_equal(manifest->shared.cost, budget.used);
    assert_null(manifest_group(manifest, BYTES("g1")));
    assert_string_equal(manifest_group(manifest, BYTES("g0"))->file.etag, "\"e\"");
    assert_true(names_contain(&manifest->applied, BYTES("3")));
    manifest_write(manifest, &again);
    assert_bytes(text_bytes(&again), text_str(&file));
    manifest_release(manifest);
    assert_int_equal(budget.used, 0);
    text_free(&file);
    text_free(&again);
}

static void any_changed_bit_is_noticed(void **state) {
    (void)state;
    struct text file = edited("{", "{");
    for (size_t i = 0; i < file.len; i++) {
        struct err err = {0};
        file.ptr[i] ^= 1;
        assert_null(manifest_parse(text_bytes(&file), NULL, &err));
        assert_int_equal(err.kind, ERR_CORRUPT);
        file.ptr[i] ^= 1;
    }
    text_free(&file);
}

static void a_good_checksum_does_not_excuse_bad_content(void **state) {
    (void)state;
    static const char *const edits[][2] = {
        {"a.hfile", "../../other/a.hfile"},
        {"old.hfile", ".."},
        {"\"schemas\":[0]", "\"schemas\":[1]"},
        {"\"tags\":[16]", "\"tags\":[]"},
        {"9000", "-1"},
        {"\"logs\"", "\"log\""},
        {"\"partition\"", "\"a\",\"b\",\"c\",\"d\",\"e\",\"f\",\"g\",\"h\",\"i\""},
    };
    for (size_t i = 0; i < COUNT_OF(edits); i++) {
        struct err err = {0};
        struct text file = edited(edits[i][0], edits[i][1]);
        assert_null(manifest_parse(text_bytes(&file), NULL, &err));
        assert_err(&err, ERR_CORRUPT, "malformed");
        text_free(&file);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(version_1_is_read_and_written_back),
        cmocka_unit_test(any_changed_bit_is_noticed),
        cmocka_unit_test(a_good_checksum_does_not_excuse_bad_content),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
