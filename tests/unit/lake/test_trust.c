/* Which filters a statistics record may rule out, given how Hudi makes such records. */
#include <math.h>

#include "lake/hudi/prune/trust.h"
#include "tests/unit/support/check.h"

#define WRAPPER(name, type)                                                                        \
    "{\"type\":\"record\",\"name\":\"" name "\",\"fields\":[{\"name\":\"value\",\"type\":\"" type  \
    "\"}]}"

static const char schema_text[] =
    "{\"type\":\"record\",\"name\":\"Stats\",\"fields\":["
    "{\"name\":\"minValue\",\"type\":[\"null\"," WRAPPER("L", "long") "," WRAPPER(
        "F",
        "float") "," WRAPPER("D",
                             "double") "," WRAPPER("S",
                                                   "string") "," WRAPPER("B",
                                                                         "bytes") "]},"
                                                                                  "{\"name\":"
                                                                                  "\"maxValue\","
                                                                                  "\"type\":["
                                                                                  "\"null\",\"L\","
                                                                                  "\"F\",\"D\","
                                                                                  "\"S\",\"B\"]},"
                                                                                  "{\"name\":"
                                                                                  "\"valueCount\","
                                                                                  "\"type\":"
                                                                                  "\"long\"},{"
                                                                                  "\"name\":"
                                                                                  "\"nullCount\","
                                                                                  "\"type\":"
                                                                                  "\"long\"},"
                                                                                  "{\"name\":"
                                                                                  "\"totalUncompres"
                                                                                  "sedSize\","
                                                                                  "\"type\":"
                                                                                  "\"long\"}]}";

struct written_stats {
    struct value min, max;
    int64_t values, nulls, size;
};

#define NONE ((struct value){.kind = VALUE_NULL})
#define FLOAT(x) ((struct value){.kind = VALUE_FLOAT, .real = (double)(float)(x)})
#define DOUBLE(x) ((struct value){.kind = VALUE_DOUBLE, .real = (double)(x)})
#define STRING(x) value_string(BYTES(x))
#define BINARY(x) ((struct value){.kind = VALUE_BYTES, .bytes = BYTES(x)})

static void put_long(struct text *out, int64_t number) {
    uint64_t rest = (uint64_t)number << 1 ^ (number < 0 ? UINT64_MAX : 0);
    for (; rest >= 0x80; rest >>= 7)
        text_putc(out, (uint8_t)(rest | 0x80));
    text_putc(out, (uint8_t)rest);
}

static void put_bound(struct text *out, struct value bound) {
    static const int branches[] = {[VALUE_INTEGER] = 1,
                                   [VALUE_FLOAT] = 2,
                                   [VALUE_DOUBLE] = 3,
                                   [VALUE_STRING] = 4,
                                   [VALUE_BYTES] = 5};
    put_long(out, branches[bound.kind]);
    if (bound.kind == VALUE_INTEGER) {
        put_long(out, bound.integer);
    } else if (bound.kind == VALUE_FLOAT) {
        text_put(out, bytes_of(&(float){(float)bound.real}, sizeof(float)));
    } else if (bound.kind == VALUE_DOUBLE) {
        text_put(out, bytes_of(&bound.real, sizeof bound.real));
    } else if (bound.kind != VALUE_NULL) {
        put_long(out, (int64_t)bound.bytes.len);
        text_put(out, bound.bytes);
    }
}

static size_t only_part(void *stats, size_t column, const struct column_stats **parts) {
    (void)column;
    *parts = stats;
    return 1;
}

static bool keeps(const char *where, enum value_kind kind, enum stats_origin origin,
                  struct written_stats written) {
    struct arena arena = {0};
    struct err err = {0};
    struct text datum = {0};
    put_bound(&datum, written.min);
    put_bound(&datum, written.max);
    put_long(&datum, written.values);
    put_long(&datum, written.nulls);
    put_long(&datum, written.size);
    struct avro_schema *schema = avro_schema_parse(bytes_str(schema_text), NULL, &err);
    const struct where *filter = where_parse(bytes_str(where), &arena, &err);
    struct avro_value payload;
    assert_ok(schema && filter &&
                  avro_decode(schema->root, text_bytes(&datum), &arena, &payload, &err),
              &err);
    struct column_stats stats =
        trusted_stats(&payload, &(struct column){.name = BYTES("a"), .kind = kind}, origin);
    bool is_kept = where_may_match(filter, only_part, &stats);
    avro_schema_release(schema);
    text_free(&datum);
    arena_free(&arena);
    return is_kept;
}

#define KEEPS(where, kind, origin, ...)                                                            \
    keeps(where, VALUE_##kind, STATS_OF_##origin, (struct written_stats){__VA_ARGS__})

static void zero_bounds_may_stand_for_a_nan(void **state) {
    (void)state;
    assert_true(KEEPS("a > 99", DOUBLE, BASE_FILE, DOUBLE(0), DOUBLE(0), 40, 0, 400));
    assert_false(KEEPS("a > 99", DOUBLE, BASE_FILE, DOUBLE(-0.0), DOUBLE(0), 40, 0, 400));
    assert_false(KEEPS("a > 99", DOUBLE, LOG, DOUBLE(0), DOUBLE(0), 40, 0, 0));
    assert_true(KEEPS("a > 99", FLOAT, LOG, FLOAT(1), FLOAT(NAN), 40, 0, 0));
}

static void sums_hide_those_zeros_between_their_bounds(void **state) {
    (void)state;
    assert_false(KEEPS("a > 99", DOUBLE, BASE_FILE, DOUBLE(-5), DOUBLE(5), 100, 0, 900));
    assert_true(KEEPS("a > 99", DOUBLE, BASE_FILE, DOUBLE(-5), DOUBLE(5), 101, 0, 900));
    assert_true(KEEPS("a > 99", DOUBLE, PARTITION, DOUBLE(-5), DOUBLE(5), 2, 0, 90));
    assert_false(KEEPS("a > 99", DOUBLE, PARTITION, DOUBLE(1), DOUBLE(5), 900, 0, 9000));
    assert_false(KEEPS("a > 99", FLOAT, BASE_FILE, FLOAT(-5), FLOAT(-1), 900, 0, 9000));
}

static void nulls_that_take_much_room_are_values(void **state) {
    (void)state;
    assert_true(KEEPS("a = 'x'", STRING, BASE_FILE, NONE, NONE, 30, 30, 5309));
    assert_false(KEEPS("a = 'x'", STRING, BASE_FILE, NONE, NONE, 30, 30, 29));
    assert_false(KEEPS("a IS NOT NULL", STRING, LOG, NONE, NONE, 0, 0, 0));
    assert_true(KEEPS("a = 'x'", STRING, PARTITION, STRING("a"), STRING("c"), 60, 30, 5600));
    assert_true(KEEPS("a = 'x'", STRING, BASE_FILE, STRING("a"), STRING("c"), 200, 100, 5600));
    assert_false(KEEPS("a = 'x'", STRING, PARTITION, STRING("a"), STRING("c"), 60, 0, 5600));
    assert_false(KEEPS("a = 'x'", STRING, PARTITION, STRING("a"), STRING("c"), 60, 30, 300));
    assert_true(KEEPS("a IS NOT NULL", OPAQUE, LOG, NONE, NONE, 5, 5, 0));
}

static void promoted_numbers_round_as_they_do_in_readers(void **state) {
    (void)state;
    struct value odd_int = value_integer(16777217), odd_long = value_integer(9007199254740993);
    assert_true(KEEPS("a = 16777216", FLOAT, BASE_FILE, odd_int, odd_int, 1, 0, 9));
    assert_false(KEEPS("a = 16777216", DOUBLE, BASE_FILE, odd_int, odd_int, 1, 0, 9));
    assert_true(KEEPS("a <= 9007199254740992", DOUBLE, BASE_FILE, odd_long, odd_long, 1, 0, 9));
    assert_false(KEEPS("a < 9e15", DOUBLE, BASE_FILE, odd_long, odd_long, 1, 0, 9));
    assert_true(KEEPS("a = 0.1", DOUBLE, BASE_FILE, FLOAT(0.1), FLOAT(5), 9, 0, 90));
    assert_true(KEEPS("a < 5.09999991", DOUBLE, PARTITION, DOUBLE(5.1), DOUBLE(9), 9, 0, 90));
}

static void numbers_that_became_strings_have_no_order(void **state) {
    (void)state;
    assert_true(
        KEEPS("a = '10'", STRING, BASE_FILE, value_integer(5), value_integer(90), 9, 0, 90));
    assert_true(KEEPS("a = '10'", STRING, PARTITION, STRING("5"), STRING("s9"), 9, 0, 90));
    assert_false(KEEPS("a = 'x'", STRING, PARTITION, STRING("5"), STRING("s9"), 9, 0, 90));
}

static void some_bounds_are_in_another_order(void **state) {
    (void)state;
    assert_true(KEEPS("a = 'é'", BYTES, PARTITION, BINARY("a"), BINARY("c"), 9, 0, 90));
    assert_true(KEEPS("a > 99", DOUBLE, EXTERNAL_FILE, DOUBLE(1), DOUBLE(5), 9, 0, 0));
    assert_false(
        KEEPS("a > 99", INTEGER, EXTERNAL_FILE, value_integer(1), value_integer(5), 9, 0, 0));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(zero_bounds_may_stand_for_a_nan),
        cmocka_unit_test(sums_hide_those_zeros_between_their_bounds),
        cmocka_unit_test(nulls_that_take_much_room_are_values),
        cmocka_unit_test(promoted_numbers_round_as_they_do_in_readers),
        cmocka_unit_test(numbers_that_became_strings_have_no_order),
        cmocka_unit_test(some_bounds_are_in_another_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
