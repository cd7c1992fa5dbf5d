#include "proxy/fetch/extents.h"
#include "tests/unit/support/range_model.h"

/* The object's byte at each offset is that offset. */
static void add_range(struct extents *extents, struct range range, struct budget *budget) {
    struct err err = {0};
    struct buf *buf = buf_new(range_size(range), budget, &err);
    assert_ok(buf, &err);
    for (size_t i = 0; i < buf->len; i++)
        buf->data[i] = (uint8_t)(range.start + i);
    assert_true(extents_add(extents, &(struct extent){range, slice_from(buf)}));
    buf_release(buf);
}

static void assert_none_inside_another(const struct extents *extents) {
    for (size_t i = 1; i < extents->count; i++) {
        struct range before = extents->items[i - 1].range, after = extents->items[i].range;
        assert_true(before.start < after.start && before.end < after.end);
    }
}

static void check_window(const struct extents *extents, uint64_t held, struct range window,
                         struct budget *budget) {
    struct ranges holes = {0};
    assert_true(extents_list_holes(extents, window, &holes));
    assert_int_equal(bits_of_ranges(&holes), bits_of_range(window) & ~held);
    if (holes.count == 0) {
        struct err err = {0};
        struct slice slice;
        assert_ok(extents_take(extents, window, budget, &slice, &err), &err);
        assert_int_equal(slice.bytes.len, range_size(window));
        for (size_t i = 0; i < slice.bytes.len; i++)
            assert_int_equal(slice.bytes.ptr[i], window.start + i);
        slice_release(&slice);
    }
    array_free(&holes);
}

static void hold_exactly_the_bytes_that_were_added(void **state) {
    (void)state;
    struct dice dice = {1};
    struct budget budget = {.limit = MIB};
    for (unsigned trial = 0; trial < 1000; trial++) {
        struct extents extents = {0}, part = {0};
        uint64_t held = 0;
        for (unsigned step = 0; step < 12; step++) {
            struct range range = random_range(&dice);
            add_range(&extents, range, &budget);
            held |= bits_of_range(range);
            assert_none_inside_another(&extents);
            check_window(&extents, held, random_range(&dice), &budget);
        }
        struct range window = random_range(&dice);
        assert_true(extents_add_within(&part, &extents, window));
        extents_free(&extents);
        check_window(&part, held, window, &budget);
        extents_free(&part);
        assert_int_equal(budget.used, 0);
    }
}

static void bytes_in_one_piece_are_not_copied(void **state) {
    (void)state;
    struct extents extents = {0};
    add_range(&extents, (struct range){0, 20}, NULL);
    add_range(&extents, (struct range){10, 40}, NULL);
    struct budget nothing = {0};
    struct err err = {0};
    struct slice slice;
    assert_ok(extents_take(&extents, (struct range){15, 30}, &nothing, &slice, &err), &err);
    slice_release(&slice);
    assert_false(extents_take(&extents, (struct range){5, 30}, &nothing, &slice, &err));
    assert_int_equal(err.kind, ERR_MEMORY);
    extents_free(&extents);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hold_exactly_the_bytes_that_were_added),
        cmocka_unit_test(bytes_in_one_piece_are_not_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
