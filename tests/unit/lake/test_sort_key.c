#include "lake/projection/sort_key.h"

#include <math.h>

#include "tests/unit/support/check.h"

#define STRING(x)                                                                                  \
    {                                                                                              \
        VALUE_STRING, .bytes = {(const uint8_t *)(x), sizeof(x) - 1 }                              \
    }
#define INTEGER(x)                                                                                 \
    { VALUE_INTEGER, .integer = (x) }
#define DOUBLE(x)                                                                                  \
    { VALUE_DOUBLE, .real = (x) }

/* In the order that their keys must have. */
static const struct value values[] = {
    {.kind = VALUE_NULL},
    {VALUE_BOOLEAN, .integer = 0},
    {VALUE_BOOLEAN, .integer = 1},
    INTEGER(INT64_MIN),
    INTEGER(-1),
    INTEGER(0),
    INTEGER(1),
    INTEGER(255),
    INTEGER(INT64_MAX),
    DOUBLE(-INFINITY),
    DOUBLE(-1.5),
    DOUBLE(-0.0),
    DOUBLE(1e-300),
    DOUBLE(1),
    DOUBLE(-NAN),
    STRING(""),
    STRING("\0"),
    STRING("\0\1"),
    STRING("1"),
    STRING("a"),
    STRING("a\0"),
    STRING("a\0b"),
    STRING("ab"),
    STRING("a\xff"),
    STRING("b"),
    STRING("\xff\xff"),
    {VALUE_DATE, .integer = 1},
};

enum { ROWS = COUNT_OF(values) * COUNT_OF(values), ALL_TAGS = (1 << SORT_TAG_COUNT) - 1 };

static struct value field_of(size_t row, bool second) {
    return values[second ? row % COUNT_OF(values) : row / COUNT_OF(values)];
}

static struct bytes key_of(size_t row, struct text *key) {
    struct value first = field_of(row, false), second = field_of(row, true);
    key->len = 0;
    sort_key_put(key, &first);
    sort_key_put(key, &second);
    text_puts(key, "\xff-own");
    return text_bytes(key);
}

static void keys_sort_as_values_and_give_back_the_record_key(void **state) {
    (void)state;
    struct text before = {0}, after = {0};
    struct bytes own;
    for (size_t row = 1; row < ROWS; row++) {
        struct bytes key = key_of(row, &after);
        assert_true(bytes_compare(key_of(row - 1, &before), key) < 0);
        assert_true(sort_key_record_key(key, 2, &own));
        assert_bytes(own, "\xff-own");
        assert_false(sort_key_record_key(bytes_head(key, key.len - own.len - 1), 2, &own));
    }
    text_free(&before);
    text_free(&after);
}

struct row {
    const struct where *filter;
    size_t number;
};

static struct value row_value(void *context, size_t column) {
    const struct row *row = context;
    return field_of(row->number, bytes_is(row->filter->columns[column], "b"));
}

/* Checks that no match is missed, and returns how many rows are selected in vain. */
static size_t surplus(const char *text, unsigned tags, size_t expected_used) {
    struct err err = {0};
    struct selector selector = selector_empty(NULL);
    struct row row = {.filter = where_parse(bytes_str(text), &selector.arena, &err)};
    assert_ok(row.filter, &err);
    struct sort_field fields[] = {{NO_COLUMN, .tags = tags}, {NO_COLUMN, .tags = tags}};
    for (size_t i = 0; i < row.filter->column_count; i++)
        fields[bytes_is(row.filter->columns[i], "b")].column = i;
    size_t used, in_vain = 0;
    assert_ok(sort_key_select(row.filter, fields, 2, &selector, &used, &err), &err);
    assert_int_equal(used, expected_used);
    selector_seal(&selector);

    struct text key = {0};
    for (; used > 0 && row.number < ROWS; row.number++) {
        bool selected = selector_matches(&selector, key_of(row.number, &key));
        bool matches = where_matches(row.filter, row_value, &row);
        assert_true(selected || !matches);
        in_vain += selected && !matches;
    }
    text_free(&key);
    selector_free(&selector);
    return in_vain;
}

static void ranges_are_exact_for_one_type(void **state) {
    (void)state;
    unsigned strings = 1 << SORT_STRING, integers = 1 << SORT_INTEGER;
    assert_int_equal(surplus("a = 'a' and b in ('', 'b')", strings, 2), 0);
    assert_int_equal(surplus("a = 'a' and b > 'a' and b <= 'b'", strings, 2), 0);
    assert_int_equal(surplus("b like 'a%' and (a = 'ab' or a = 'b')", strings, 2), 0);
    assert_int_equal(surplus("a >= 'a' and a < 'ab'", strings, 1), 0);
    assert_int_equal(surplus("a > 'b' and a < 'a'", strings, 1), 0);
    assert_int_equal(surplus("a = true and b = false", 1 << SORT_BOOLEAN, 2), 0);
    assert_int_equal(surplus("a = 0 and b > -1 and b <= 255", integers | 1 << SORT_DOUBLE, 2), 0);
}

static void no_match_is_missed_among_mixed_types(void **state) {
    (void)state;
    static const char *const operators[] = {"=", "<", "<=", ">", ">="};
    static const char *const constants[] = {"0",   "-1.5", "'1'",          "''",
                                            "'a'", "true", "'1970-01-02'", "9223372036854775807"};
    for (size_t i = 0; i < COUNT_OF(operators) * COUNT_OF(constants); i++) {
        const char *op = operators[i % COUNT_OF(operators)];
        const char *constant = constants[i / COUNT_OF(operators)];
        struct text text = {0};
        text_printf(&text, "b %s %s and a in (%s, 255)", op, constant, constant);
        assert_true(surplus(text_str(&text), ALL_TAGS, 2) < ROWS / 5);
        text_free(&text);
    }
}

static void other_filters_do_not_fit(void **state) {
    (void)state;
    surplus("b = 1", ALL_TAGS, 0);
    surplus("a = 1 or b = 1", ALL_TAGS, 0);
    surplus("a != 1", ALL_TAGS, 0);
    surplus("a like '%a'", ALL_TAGS, 0);
    surplus("a > 0 and b = 1", ALL_TAGS, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_sort_as_values_and_give_back_the_record_key),
        cmocka_unit_test(ranges_are_exact_for_one_type),
        cmocka_unit_test(no_match_is_missed_among_mixed_types),
        cmocka_unit_test(other_filters_do_not_fit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
