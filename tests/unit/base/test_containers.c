/* Maps, ranges, arenas and pages, against simple models. */
#include <stdalign.h>
#include <sys/mman.h>

#include "base/arena.h"
#include "base/map.h"
#include "base/pages.h"
#include "tests/unit/support/range_model.h"

static void a_map_behaves_as_an_array_does(void **state) {
    (void)state;
    enum { KEYS = 96 }; /* Fills a table of 128 to the brim, so that runs wrap around. */
    static uint8_t keys[KEYS], values[8];
    void *model[KEYS] = {0};
    struct map map = {0};
    struct dice dice = {1};
    for (unsigned i = 0; i < KEYS; i++)
        keys[i] = (uint8_t)i;
    for (unsigned step = 0; step < 5000; step++) {
        unsigned k = dice_roll(&dice, KEYS);
        if (dice_roll(&dice, 4) == 0) {
            assert_ptr_equal(map_remove(&map, bytes_of(&keys[k], 1)), model[k]);
            model[k] = NULL;
        } else {
            model[k] = &values[dice_roll(&dice, sizeof values)];
            assert_true(map_put(&map, bytes_of(&keys[k], 1), model[k]));
        }
        size_t count = 0, visited = 0, position = 0;
        for (k = 0; k < KEYS; k++) {
            assert_ptr_equal(map_get(&map, bytes_of(&keys[k], 1)), model[k]);
            count += model[k] != NULL;
        }
        while (map_next(&map, &position))
            visited++;
        assert_true(map.count == count && visited == count);
    }
    map_free(&map);
}

static uint64_t random_ranges(struct dice *dice, struct ranges *ranges) {
    uint64_t bits = 0;
    for (unsigned count = dice_roll(dice, 7); count > 0; count--) {
        struct range range = random_range(dice);
        assert_true(array_push(ranges, range));
        bits |= bits_of_range(range);
    }
    ranges_normalize(ranges);
    assert_int_equal(bits_of_ranges(ranges), bits);
    return bits;
}

static void ranges_behave_as_sets_of_bits_do(void **state) {
    (void)state;
    struct dice dice = {1};
    for (unsigned trial = 0; trial < 5000; trial++) {
        struct ranges ranges = {0}, holes = {0};
        uint64_t bits = random_ranges(&dice, &ranges), hole_bits = random_ranges(&dice, &holes);
        struct range window = random_range(&dice);
        assert_int_equal(ranges_size(&ranges), __builtin_popcountll(bits));
        assert_int_equal(ranges_size_within(&ranges, window),
                         __builtin_popcountll(bits & bits_of_range(window)));
        assert_true(ranges_subtract(&ranges, &holes));
        assert_int_equal(bits_of_ranges(&ranges), bits & ~hole_bits);
        array_free(&holes);
        array_free(&ranges);
    }
}

static void an_arena_aligns_and_gives_its_budget_back(void **state) {
    (void)state;
    struct budget budget = {.limit = 64 * KIB};
    struct arena arena = {.budget = &budget};
    for (uint8_t *value;
         arena_string(&arena, BYTES("odd")) && (value = arena_alloc(&arena, 3, 7));) {
        assert_int_equal((uintptr_t)value % alignof(max_align_t), 0);
        assert_memory_equal(value, (uint8_t[21]){0}, 21);
        memset(value, 0xff, 21);
    }
    assert_true(arena.failed);
    assert_in_range(budget.used, budget.limit / 4, budget.limit);
    arena_free(&arena);
    assert_int_equal(budget.used, 0);
    assert_null(arena_alloc(&arena, SIZE_MAX / 2 + 1, 2));
}

static void pages_in_use_never_overlap(void **state) {
    (void)state;
    enum { SLOTS = 24 };
    struct {
        uint8_t *ptr;
        size_t size;
    } held[SLOTS] = {0};
    struct dice dice = {1};
    for (unsigned step = 0; step < 400 + SLOTS; step++) {
        uint8_t slot = (uint8_t)(step < 400 ? dice_roll(&dice, SLOTS) : step - 400);
        if (held[slot].ptr) {
            assert_int_equal(held[slot].ptr[0], slot);
            assert_memory_equal(held[slot].ptr, held[slot].ptr + 1, held[slot].size - 1);
            pages_give(held[slot].ptr, held[slot].size);
        }
        held[slot].size = 1 + dice_roll(&dice, 300 * KIB);
        held[slot].ptr = step < 400 ? pages_take(held[slot].size) : NULL;
        if (step < 400)
            memset(held[slot].ptr, slot, held[slot].size);
    }
}

static void freed_pages_are_reused_or_else_unmapped(void **state) {
    (void)state;
    void *blocks[40];
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        blocks[i] = pages_take(MIB);
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        pages_give(blocks[i], MIB);
    size_t still_mapped = 0;
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        still_mapped += msync(blocks[i], MIB, MS_ASYNC) == 0;
    assert_int_equal(still_mapped, 8);
    assert_ptr_equal(pages_take(MIB - 100), blocks[COUNT_OF(blocks) - 1]);
    assert_null(pages_take(SIZE_MAX));
}

static void further_spares_make_way_for_fresh_pages(void **state) {
    (void)state;
    void *blocks[24];
    pages_keep_spare(32 * MIB);
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        blocks[i] = pages_take(MIB);
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        pages_give(blocks[i], MIB);
    assert_int_equal(msync(blocks[0], MIB, MS_ASYNC), 0);

    pages_give(pages_take(64 * MIB), 64 * MIB);
    size_t mapped = 0;
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        mapped += msync(blocks[i], MIB, MS_ASYNC) == 0;
    assert_int_equal(mapped, 8);
    pages_keep_spare(0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_behaves_as_an_array_does),
        cmocka_unit_test(ranges_behave_as_sets_of_bits_do),
        cmocka_unit_test(an_arena_aligns_and_gives_its_budget_back),
        cmocka_unit_test(pages_in_use_never_overlap),
        cmocka_unit_test(freed_pages_are_reused_or_else_unmapped),
        cmocka_unit_test(further_spares_make_way_for_fresh_pages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
