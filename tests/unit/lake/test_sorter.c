#include "lake/projection/sorter.h"

#include "base/cursor.h"
#include "proxy/storage/scratch.h"
#include "tests/unit/support/check.h"

/* Keys are 0 to count - 1 in a scrambled order, so the nth record out must hold n. */
static void check_sort(uint32_t count, uint64_t memory) {
    struct err err = {0};
    struct sorter *sorter = sorter_new(&temporary_files, memory, NULL, &err);
    assert_ok(sorter, &err);
    struct text record = {0};
    for (uint32_t i = 0; i < count; i++) {
        uint32_t number = (uint32_t)((uint64_t)i * 1000003 % count);
        record.len = 0;
        for (uint32_t copies = 1 + number % 5; copies > 0; copies--)
            text_be32(&record, number);
        struct bytes whole = text_bytes(&record);
        assert_ok(sorter_add(sorter, bytes_head(whole, 4), bytes_skip(whole, 4), &err), &err);
    }
    assert_ok(sorter_finish(sorter, &err), &err);

    struct bytes key, value;
    for (uint32_t number = 0; number < count; number++) {
        assert_int_equal(sorter_next(sorter, &key, &value, &err), STEP_MORE);
        assert_int_equal(cursor_be32(&(struct cursor){.rest = key}), number);
        assert_int_equal(value.len, number % 5 * 4);
        assert_true(value.len == 0 || bytes_ends_with(value, key));
    }
    assert_int_equal(sorter_next(sorter, &key, &value, &err), STEP_END);
    text_free(&record);
    sorter_free(sorter);
}

static void sorts_in_memory(void **state) {
    (void)state;
    check_sort(0, MIB);
    check_sort(1000, MIB);
}

static void sorts_through_files(void **state) {
    (void)state;
    check_sort(50000, 64 * KIB);
    check_sort(600, 1); /* A run a record: merges of merges. */
}

static void says_where_it_cannot_write(void **state) {
    (void)state;
    struct err err = {0};
    struct sorter *sorter = sorter_new(&temporary_files, 1, NULL, &err);
    setenv("TMPDIR", "/dev/null/folder", true);
    assert_false(sorter_add(sorter, BYTES("k"), BYTES("v"), &err));
    assert_err(&err, ERR_SYSTEM, "in /dev/null/folder");
    sorter_free(sorter);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sorts_in_memory),
        cmocka_unit_test(sorts_through_files),
        cmocka_unit_test(says_where_it_cannot_write),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
