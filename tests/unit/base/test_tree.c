#include "tests/unit/support/check.h"

#include "base/tree.h"
#include "tests/unit/support/dice.h"

enum { KEYS = 1024 };

/* Key n is the two bytes of n, so the keys are in the order of their numbers. */
static uint8_t keys[KEYS][2];
static struct tree_node nodes[KEYS];
static bool is_in[KEYS];

static struct tree_node *first_from(unsigned number) {
    while (number < KEYS && !is_in[number])
        number++;
    return number < KEYS ? &nodes[number] : NULL;
}

static void a_tree_answers_as_an_array_of_flags_does(void **state) {
    (void)state;
    for (unsigned n = 0; n < KEYS; n++) {
        keys[n][0] = (uint8_t)(n / 256);
        keys[n][1] = (uint8_t)n;
        nodes[n].key = bytes_of(keys[n], 2);
    }
    struct tree tree = {0};
    struct dice dice = {1};
    for (unsigned step = 0; step < 20 * KEYS; step++) {
        unsigned n = dice_roll(&dice, KEYS);
        (is_in[n] ? tree_remove : tree_add)(&tree, &nodes[n]);
        is_in[n] = !is_in[n];

        n = dice_roll(&dice, KEYS);
        assert_ptr_equal(tree_get(&tree, nodes[n].key), is_in[n] ? &nodes[n] : NULL);
        assert_ptr_equal(tree_seek(&tree, TREE_FROM, nodes[n].key), first_from(n));
        assert_ptr_equal(tree_seek(&tree, TREE_AFTER, nodes[n].key), first_from(n + 1));
        assert_ptr_equal(tree_seek(&tree, TREE_PAST, bytes_of(keys[n], 1)),
                         first_from(n / 256 * 256 + 256));
        const struct tree_node *last = tree_last(&tree);
        assert_null(first_from(last ? (unsigned)(last - nodes) + 1 : 0));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_tree_answers_as_an_array_of_flags_does)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
