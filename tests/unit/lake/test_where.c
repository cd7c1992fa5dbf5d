#include "lake/where/where.h"

#include <math.h>
#include <stdlib.h>

#include "tests/unit/support/check.h"

#define DOUBLE(x) ((struct value){.kind = VALUE_DOUBLE, .real = (x)})
#define FLOAT(x) ((struct value){.kind = VALUE_FLOAT, .real = (double)(x)})
#define STRING(x) value_string(BYTES(x))
#define DECIMAL(x, digits) ((struct value){VALUE_DECIMAL, (digits), .bytes = BYTES(x)})
#define TICKS(kind, digits, x) ((struct value){(kind), (digits), .integer = (x)})
#define NO_VALUE ((struct value){0})

static struct arena arena;

static int free_arena(void **state) {
    (void)state;
    arena_free(&arena);
    return 0;
}

static const struct where *parse(const char *text) {
    struct err err = {0};
    const struct where *filter = where_parse(bytes_str(text), &arena, &err);
    assert_ok(filter, &err);
    return filter;
}

static struct value only_value(void *value, size_t column) {
    (void)column;
    return *(struct value *)value;
}

static bool matches(const char *text, struct value value) {
    return where_matches(parse(text), only_value, &value);
}

static size_t only_stats(void *stats, size_t column, const struct column_stats **parts) {
    (void)column;
    *parts = stats;
    return 1;
}

static bool stats_may_match(const char *text, struct column_stats stats) {
    return where_may_match(parse(text), only_stats, &stats);
}

static bool may_match(const char *text, struct value min, struct value max) {
    return stats_may_match(text, (struct column_stats){min, max, 10, 0});
}

static void errors_name_the_place_and_the_cause(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"", "expected a column at position 1, but found the end"},
        {"a =", "expected a constant (text goes in 'single quotes') at position 4"},
        {"city = chennai", "'single quotes') at position 8"},
        {"é = 'x", "the quote at position 5 is never closed"},
        {"(a = 1", "expected AND, OR or ) at position 7"},
        {"a = 1)", "expected AND, OR or the end at position 6"},
        {"a = 1 && b = 2", "expected AND, OR or the end at position 7"},
        {"a = 1 AND OR b = 2", "expected a column at position 11"},
        {"a IN ()", "expected a constant"},
        {"a IN (1 2)", "a comma or )"},
        {"a BETWEEN 1 OR 2", "the AND of BETWEEN"},
        {"a IS 5", "NULL or NOT NULL"},
        {"a NOT = 5", "IN, BETWEEN or LIKE"},
        {"a LIKE 5", "a pattern"},
        {"a LIKE 'x' ESCAPE 'ab'", "one ASCII character"},
        {"a ~ 5", "expected =, !="},
        {"a = 12abc", "expected a number"},
        {"a = 1e99999999999", "expected a number"},
        {"a = DATE '2023-02-29'", "a date such as"},
        {"a = TIMESTAMP '2024-01-01 24:00:00'", "a timestamp such as"},
        {"'a' = 'b'", "a column, which takes no single quotes"},
        {"a. = 1", "expected a column at position 4"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct err err = {0};
        assert_null(where_parse(bytes_str(cases[i][0]), &arena, &err));
        assert_err(&err, ERR_INVALID, cases[i][1]);
    }
}

static const char *repeated(const char *before, const char *after, size_t count) {
    struct text text = {0};
    for (size_t i = 0; i < count; i++)
        text_puts(&text, before);
    text_puts(&text, "a = 1");
    for (size_t i = 0; i < count; i++)
        text_puts(&text, after);
    const char *copy = arena_string(&arena, text_bytes(&text));
    text_free(&text);
    return copy;
}

static void nesting_is_limited_and_length_is_not(void **state) {
    (void)state;
    assert_true(matches(repeated("(", ")", 64), value_integer(1)));
    assert_true(matches(repeated("not ", "", 64), value_integer(1)));
    assert_true(matches(repeated("(a = 2) or ", "", 50000), value_integer(1)));
    const char *too_deep[] = {repeated("(", ")", 65), repeated("not ", "", 100000)};
    for (size_t i = 0; i < COUNT_OF(too_deep); i++) {
        struct err err = {0};
        assert_null(where_parse(bytes_str(too_deep[i]), &arena, &err));
        assert_err(&err, ERR_LIMIT, "more than 64 deep");
    }
}

static void running_out_of_memory_is_an_error(void **state) {
    (void)state;
    struct bytes text = bytes_str(repeated("b like 'x%' or c in ('y', 2) or ", "", 200));
    for (struct budget budget = {0};; budget.limit += 4 * KIB) {
        struct arena small = {.budget = &budget};
        struct err err = {0};
        bool parsed = where_parse(text, &small, &err) != NULL;
        assert_true(parsed != small.failed);
        arena_free(&small);
        if (parsed)
            break;
        assert_int_equal(err.kind, ERR_MEMORY);
    }
}

static void columns_are_listed_once(void **state) {
    (void)state;
    const struct where *filter = parse("date = date '2024-01-01' aNd \"a \"\"b\".`and` is null "
                                       "oR\r\nx.in > 1 or 2 < x.in or größe");
    assert_int_equal(filter->column_count, 4);
    assert_bytes(filter->columns[0], "date");
    assert_bytes(filter->columns[1], "a \"b.and");
    assert_bytes(filter->columns[2], "x.in");
    assert_bytes(filter->columns[3], "größe");
}

static void numbers_compare_exactly(void **state) {
    (void)state;
    assert_true(matches("a = 9007199254740993", value_integer(9007199254740993)));
    assert_false(matches("a = 9007199254740992", value_integer(9007199254740993)));
    assert_true(matches("a = -9223372036854775808", value_integer(INT64_MIN)));
    assert_true(matches("a < 9223372036854775807.5 and a < 1e30", value_integer(INT64_MAX)));
    assert_true(matches("a = 1.20e3 and a = '1200' and 1199.99 < a", value_integer(1200)));
    assert_true(matches("a = -0.0 and a > -.001 and a<+1e-9", value_integer(0)));
    assert_true(matches("a = 175.5 and a < 175.500000000000000000001", DECIMAL("\x44\x8e", 2)));
    assert_true(matches("a = -1.28", DECIMAL("\x80", 2)));
    assert_true(matches("a = 5000", DECIMAL("\x00\x05", -3)));
    assert_true(matches("a = 18446.744073709551616", DECIMAL("\x01\0\0\0\0\0\0\0\0", 15)));
    assert_true(matches("a = 17.85", DOUBLE(17.85)) && matches("a = 17.85", FLOAT(17.85F)));
    assert_true(matches("a = 0", DOUBLE(-0.0)));
    assert_true(matches("a > 1e308 and a != 1", DOUBLE(NAN)));
}

static void times_compare_across_units(void **state) {
    (void)state;
    assert_true(matches("a = DATE '2024-01-15' and a = '2024-1-15'", TICKS(VALUE_DATE, 0, 19737)));
    assert_true(matches("a < timestamp '2024-01-15 00:00:01'", TICKS(VALUE_DATE, 0, 19737)));
    assert_true(matches("a = '2024-01-15T15:00:00.25+05:30' and a = '2024-01-15 09:30:00.250'",
                        TICKS(VALUE_TIMESTAMP, SCALE_MILLIS, 1705311000250)));
    assert_true(matches("a = '1969-12-31 23:59:59.999999999'",
                        TICKS(VALUE_LOCAL_TIMESTAMP, SCALE_NANOS, -1)));
    assert_true(matches("a < date '9999-12-31'", TICKS(VALUE_TIMESTAMP, SCALE_NANOS, INT64_MAX)));
    assert_true(matches("a = time '09:30'", TICKS(VALUE_TIME, SCALE_MICROS, 34200000000)));
    assert_false(matches("a = '1970-01-01 00:00Z'", TICKS(VALUE_LOCAL_TIMESTAMP, 0, 0)));
}

static void text_becomes_a_value_of_any_kind(void **state) {
    (void)state;
    const struct {
        const char *text;
        struct value value;
    } cases[] = {
        {"-007", value_integer(-7)},
        {"-9223372036854775808", value_integer(INT64_MIN)},
        {"TRUE", value_boolean(true)},
        {"0.1", FLOAT(0.1F)},
        {"-1.280", DECIMAL("\x80", 2)},
        {"0", DECIMAL("\x00", 9)},
        {"2024-01-15", TICKS(VALUE_DATE, 0, 19737)},
        {"2024-01-15 09:30:00.25", TICKS(VALUE_TIMESTAMP, SCALE_MILLIS, 1705311000250)},
    };
    struct value value;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(value_parse(bytes_str(cases[i].text), cases[i].value.kind, &arena, &value));
        assert_int_equal(value_compare(&value, &cases[i].value), ORDER_EQUAL);
    }
    assert_false(value_parse(BYTES("9223372036854775808"), VALUE_INTEGER, &arena, &value));
    assert_false(value_parse(BYTES("1.5"), VALUE_INTEGER, &arena, &value));
    assert_false(value_parse(BYTES("2024/01/15"), VALUE_DATE, &arena, &value));
}

static void strings_and_patterns(void **state) {
    (void)state;
    assert_true(matches("a = 'it''s' and a <> '' and a > 'it'", STRING("it's")));
    assert_true(
        matches("a like 'sa%' and a like 's_o%%o' and a like '%pau%'", STRING("sao_paulo")));
    assert_true(matches("a like 's_o' and a not like 's__o' and a not like 's'", STRING("são")));
    assert_true(matches("a like '%ab' and a not like '%aba'", STRING("abaab")));
    assert_true(matches("a like '5!%%' escape '!'", STRING("5% off")));
    assert_false(matches("a like '5!%%' escape '!'", STRING("50 off")));
    assert_true(matches("a like '%' and a like ''", STRING("")));
}

static void unknown_is_neither_true_nor_false(void **state) {
    (void)state;
    assert_false(matches("a = 1 or not a = 1 or a like '%' or a not like 'x'", NO_VALUE));
    assert_false(matches("a not in (2, null) or a = null or a != null", value_integer(1)));
    assert_true(matches("a in (1, null)", value_integer(1)));
    assert_false(matches("a = 'one' or a != 'one'", value_integer(1)));
    assert_true(matches("not a and not not a = false", value_boolean(false)));
}

static void bounds_rule_files_out(void **state) {
    (void)state;
    struct value ten = value_integer(10), twenty = value_integer(20);
    assert_false(may_match("a = 9 or a < 10 or a > 20 or a in (1, 21) or a is null", ten, twenty));
    assert_false(may_match("a not between 10 and 20 or not (a < 21) or a = null", ten, twenty));
    assert_true(may_match("a = 15 and a <= 10 and a >= 20 and a != 10", ten, twenty));
    assert_false(may_match("a != 10", ten, ten));
    assert_false(may_match("a < 0", DOUBLE(-0.0), DOUBLE(1)));
    assert_false(
        may_match("a like 'a%' or a like 'bd%' or a not like 'b%'", STRING("ba"), STRING("bcd")));
    assert_true(
        may_match("a like 'b%' and a like 'bb%' and a like '%z'", STRING("ba"), STRING("bc")));
    struct column_stats all_null = {.value_count = 3, .null_count = 3};
    assert_false(stats_may_match("a is not null or a != 1", all_null));
    assert_true(stats_may_match("a is null", all_null));
}

static void doubt_keeps_a_file(void **state) {
    (void)state;
    assert_true(stats_may_match("a = 1 and a is null and a is not null", column_stats_unknown()));
    assert_true(may_match("a = 1", NO_VALUE, NO_VALUE));
    assert_true(may_match("a < 0 and a > 9", DOUBLE(1), DOUBLE(NAN)));
    assert_true(may_match("a = 5", STRING("10"), STRING("20")));
    assert_true(may_match("a = 5", value_integer(20), value_integer(10)));
    assert_true(may_match("a > date '2024-01-01'", value_integer(1), value_integer(2)));
    assert_true(may_match("a = 1", DECIMAL("", 0), DECIMAL("", 0)));
    /* 0.1F is above 0.1 as a double, and equal to it as a float. */
    assert_true(may_match("a > 0.1 and a = 0.1", FLOAT(0.1F), FLOAT(0.1F)));
    /* Java puts U+1F600 below U+FF21, so the first may lie in a file whose maximum is the second.
     */
    assert_true(may_match("a = '\xf0\x9f\x98\x80'", STRING("a"), STRING("\xef\xbc\xa1")));
}

static void constraints_for_indexes(void **state) {
    (void)state;
    struct where_choices choices;
    assert_true(where_choices(parse("(a in ('x','y','z') and b = 1 and a = 'y') or not a != 'w'"),
                              0, &arena, &choices));
    assert_int_equal(choices.count, 2);
    assert_bytes(choices.items[0]->text, "y");
    assert_bytes(choices.items[1]->text, "w");
    assert_false(where_choices(parse("a = 1 or b = 2"), 0, &arena, &choices));
    assert_false(where_choices(parse("a not in (1)"), 0, &arena, &choices));

    struct where_bounds bounds;
    assert_true(where_bounds(parse("a between 1 and 9 and a > 1 and (a < 20 and b < 3)"), 0,
                             VALUE_INTEGER, &bounds));
    assert_true(bounds.low.integer == 1 && bounds.low_excluded);
    assert_true(bounds.high.integer == 9 && !bounds.high_excluded);
    assert_true(where_bounds(parse("a like 'ab_d%'"), 0, VALUE_STRING, &bounds));
    assert_bytes(bounds.prefix, "ab");
    assert_false(where_bounds(parse("a != 1 and (a < 1 or a > 2)"), 0, VALUE_INTEGER, &bounds));
}

/* Random filters, whose truth is worked out in Kleene's logic while their text is written. */

enum { ROWS = 4, COLUMNS = 2, VALUES = 6, NONE = VALUES };
enum truth { NO, MAYBE, YES };

struct random_trial {
    unsigned seed;
    int cells[ROWS][COLUMNS];
    struct text text;
    const struct where *filter;
    size_t row;
    struct column_stats stats;
};

static int pick(struct random_trial *trial, int count) {
    return rand_r(&trial->seed) % count;
}

static void write_test(struct random_trial *trial, enum truth truth[ROWS]) {
    static const char *const forms[] = {"=", "<>", "<", ">=", "in (", "not between", "is null"};
    int column = pick(trial, COLUMNS), form = pick(trial, COUNT_OF(forms));
    int x = pick(trial, VALUES), y = pick(trial, VALUES);
    text_printf(&trial->text, "%c %s ", 'a' + column, forms[form]);
    if (form < 6)
        text_i64(&trial->text, x);
    if (form == 4 || form == 5)
        text_printf(&trial->text, form == 4 ? ", %d)" : " and %d", y);
    for (int row = 0; row < ROWS; row++) {
        int v = trial->cells[row][column];
        bool results[] = {v == x,           v != x,           (v < x),  v >= x,
                          v == x || v == y, (v < x || v > y), v == NONE};
        truth[row] = v == NONE && form < 6 ? MAYBE : results[form] ? YES : NO;
    }
}

static void write_filter(struct random_trial *trial, int depth, enum truth truth[ROWS]) {
    enum { NOT, AND, OR, TEST } shape = depth == 0 ? TEST : pick(trial, 4);
    if (shape == TEST) {
        write_test(trial, truth);
        return;
    }
    enum truth other[ROWS] = {0};
    text_puts(&trial->text, shape == NOT ? "not (" : "(");
    write_filter(trial, depth - 1, truth);
    if (shape != NOT) {
        text_puts(&trial->text, shape == AND ? " and " : " or ");
        write_filter(trial, depth - 1, other);
    }
    text_putc(&trial->text, ')');
    for (int row = 0; row < ROWS; row++) {
        if (shape == NOT)
            truth[row] = YES - truth[row];
        else if (shape == AND ? other[row] < truth[row] : other[row] > truth[row])
            truth[row] = other[row];
    }
}

static struct value cell_value(void *context, size_t column) {
    struct random_trial *trial = context;
    int cell = trial->cells[trial->row][trial->filter->columns[column].ptr[0] - 'a'];
    return cell == NONE ? NO_VALUE : value_integer(cell);
}

static size_t cell_stats(void *context, size_t column, const struct column_stats **parts) {
    struct random_trial *trial = context;
    struct column_stats *stats = &trial->stats;
    *stats = (struct column_stats){.value_count = ROWS};
    for (trial->row = 0; trial->row < ROWS; trial->row++) {
        struct value value = cell_value(trial, column);
        if (value.kind == VALUE_NULL) {
            stats->null_count++;
            continue;
        }
        if (stats->min.kind == VALUE_NULL || value.integer < stats->min.integer)
            stats->min = value;
        if (stats->max.kind == VALUE_NULL || value.integer > stats->max.integer)
            stats->max = value;
    }
    *parts = stats;
    return 1;
}

static void assert_constraints_allow_row(struct random_trial *trial) {
    struct value value = cell_value(trial, 0);
    struct where_choices choices;
    if (where_choices(trial->filter, 0, &arena, &choices)) {
        size_t equal = 0;
        for (size_t i = 0; i < choices.count; i++)
            equal += literal_order(&value, choices.items[i]) == ORDER_EQUAL;
        assert_true(equal > 0);
    }
    struct where_bounds bounds;
    where_bounds(trial->filter, 0, VALUE_INTEGER, &bounds);
    if (bounds.low.kind != VALUE_NULL)
        assert_true(value.integer >= bounds.low.integer + bounds.low_excluded);
    if (bounds.high.kind != VALUE_NULL)
        assert_true(value.integer <= bounds.high.integer - bounds.high_excluded);
}

static void random_filters_never_lose_a_row(void **state) {
    size_t pruned = 0;
    for (unsigned seed = 0; seed < 20000; seed++) {
        struct random_trial trial = {.seed = seed};
        for (int i = 0; i < ROWS * COLUMNS; i++)
            trial.cells[i / COLUMNS][i % COLUMNS] = pick(&trial, VALUES + 1);
        enum truth truth[ROWS];
        write_filter(&trial, 3, truth);
        trial.filter = parse(text_str(&trial.text));
        bool kept = where_may_match(trial.filter, cell_stats, &trial);
        pruned += !kept;
        for (trial.row = 0; trial.row < ROWS; trial.row++) {
            assert_int_equal(where_matches(trial.filter, cell_value, &trial),
                             truth[trial.row] == YES);
            if (truth[trial.row] == YES) {
                assert_true(kept);
                assert_constraints_allow_row(&trial);
            }
        }
        text_free(&trial.text);
        free_arena(state);
    }
    assert_true(pruned > 2000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(errors_name_the_place_and_the_cause),
        cmocka_unit_test(nesting_is_limited_and_length_is_not),
        cmocka_unit_test(running_out_of_memory_is_an_error),
        cmocka_unit_test(columns_are_listed_once),
        cmocka_unit_test(numbers_compare_exactly),
        cmocka_unit_test(times_compare_across_units),
        cmocka_unit_test(text_becomes_a_value_of_any_kind),
        cmocka_unit_test(strings_and_patterns),
        cmocka_unit_test(unknown_is_neither_true_nor_false),
        cmocka_unit_test(bounds_rule_files_out),
        cmocka_unit_test(doubt_keeps_a_file),
        cmocka_unit_test(constraints_for_indexes),
        cmocka_unit_test(random_filters_never_lose_a_row),
    };
    return cmocka_run_group_tests(tests, NULL, free_arena);
}
