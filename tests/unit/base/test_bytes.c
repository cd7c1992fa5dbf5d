/* Byte views, the cursor, and the writers that are its inverse. */
#include "tests/unit/support/check.h"

#include <jansson.h>

#include "base/cursor.h"
#include "tests/unit/support/dice.h"

static void orders_as_unsigned_bytes(void **state) {
    (void)state;
    const struct bytes ascending[] = {{0},           BYTES("\0"),   BYTES("a"),   BYTES("a\0"),
                                      BYTES("\x7f"), BYTES("\x80"), BYTES("\xff")};
    for (size_t a = 0; a < COUNT_OF(ascending); a++) {
        for (size_t b = 0; b < COUNT_OF(ascending); b++) {
            int order = bytes_compare(ascending[a], ascending[b]);
            assert_int_equal((order > 0) - (order < 0), compare_u64(a, b));
        }
    }
}

static void splits_trims_and_finds(void **state) {
    (void)state;
    struct bytes rest = BYTES("a,,b");
    assert_bytes(bytes_split(&rest, ','), "a");
    assert_bytes(bytes_split(&rest, ','), "");
    assert_bytes(bytes_split(&rest, ','), "b");
    assert_bytes(bytes_split(&rest, ','), "");
    assert_bytes(bytes_trim(BYTES(" \t\r\na b\n")), "a b");
    assert_bytes(bytes_trim(BYTES("  ")), "");
    assert_int_equal(bytes_find(BYTES("abaaa"), BYTES("aa")), 2);
    assert_int_equal(bytes_find_last(BYTES("abaaa"), BYTES("aa")), 3);
    assert_int_equal(bytes_find(BYTES("a"), BYTES("aa")), BYTES_NOT_FOUND);
    assert_int_equal(bytes_find_last((struct bytes){0}, BYTES("a")), BYTES_NOT_FOUND);
    assert_true(bytes_is_nocase(BYTES("ETag"), "etag"));
    assert_false(bytes_is_nocase(BYTES("a\0"), "a"));
    assert_false(bytes_is_nocase(BYTES("["), "{"));
}

static void reads_digits_and_nothing_else(void **state) {
    (void)state;
    uint64_t value;
    assert_true(bytes_to_u64(BYTES("018446744073709551615"), &value));
    assert_int_equal(value, UINT64_MAX);
    const char *wrong[] = {"",  "18446744073709551616", "99999999999999999999", "-1", "+1", " 1",
                           "1x"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(bytes_to_u64(bytes_str(wrong[i]), &value));
}

/* Every string of four bytes that lie at the edges of UTF-8's ranges. */
static void agrees_with_jansson_on_what_is_utf8(void **state) {
    (void)state;
    static const uint8_t edges[16] = {0x00, 0x7f, 0x80, 0x8f, 0x90, 0x9f, 0xa0, 0xbf,
                                      0xc1, 0xc2, 0xe0, 0xed, 0xef, 0xf0, 0xf4, 0xf5};
    for (unsigned n = 0; n < 1 << 16; n++) {
        uint8_t text[] = {edges[n >> 12], edges[n >> 8 & 15], edges[n >> 4 & 15], edges[n & 15]};
        json_t *string = json_stringn((const char *)text, sizeof text);
        assert_int_equal(bytes_are_utf8(bytes_of(text, sizeof text)), string != NULL);
        json_decref(string);
    }
}

static void an_overrun_stays_set(void **state) {
    (void)state;
    struct cursor c = cursor_over(BYTES("\1\2\3\4\5\6\7\10\11\12\13"));
    assert_int_equal(cursor_be16(&c), 0x0102);
    assert_int_equal(cursor_le32(&c), 0x06050403);
    assert_int_equal(cursor_be32(&c), 0x0708090a);
    assert_false(cursor_done(&c));
    assert_int_equal(cursor_take(&c, UINT64_MAX).len, 0);
    assert_int_equal(cursor_u8(&c), 0);
    assert_true(c.overrun);

    c = cursor_over(BYTES("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01"));
    cursor_varint(&c);
    assert_true(c.overrun);
}

static void check_coding(void (*write)(struct text *, int64_t), int64_t (*read)(struct cursor *),
                         int64_t value, struct bytes expected) {
    struct text out = {0};
    write(&out, value);
    assert_true(expected.len == 0 || bytes_equal(text_bytes(&out), expected));
    struct cursor c = cursor_over(text_bytes(&out));
    assert_int_equal(read(&c), value);
    assert_true(cursor_done(&c));
    c = cursor_over(bytes_head(text_bytes(&out), out.len - 1));
    read(&c);
    assert_true(c.overrun);
    text_free(&out);
}

/* The bytes follow from Avro's specification and from the definition of Hadoop's vlong. */
static void codes_integers_as_avro_and_hadoop_do(void **state) {
    (void)state;
    check_coding(text_zigzag, cursor_zigzag, -1, BYTES("\x01"));
    check_coding(text_zigzag, cursor_zigzag, -64, BYTES("\x7f"));
    check_coding(text_zigzag, cursor_zigzag, 64, BYTES("\x80\x01"));
    check_coding(text_zigzag, cursor_zigzag, INT64_MIN,
                 BYTES("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"));
    check_coding(text_vlong, cursor_vlong, 127, BYTES("\x7f"));
    check_coding(text_vlong, cursor_vlong, -112, BYTES("\x90"));
    check_coding(text_vlong, cursor_vlong, 128, BYTES("\x8f\x80"));
    check_coding(text_vlong, cursor_vlong, 256, BYTES("\x8e\x01\x00"));
    check_coding(text_vlong, cursor_vlong, -113, BYTES("\x87\x70"));

    struct dice dice = {1};
    for (unsigned i = 0; i < 2000; i++) {
        int64_t value = (int64_t)dice_next(&dice) >> i % 64;
        check_coding(text_zigzag, cursor_zigzag, value, BYTES(""));
        check_coding(text_vlong, cursor_vlong, value, BYTES(""));
    }
}

static void text_over_its_budget_drops_all_further_writes(void **state) {
    (void)state;
    struct budget budget = {.limit = 1000};
    struct text out = {.budget = &budget};
    text_i64(&out, INT64_MIN);
    text_printf(&out, "%2000s", "");
    text_putc(&out, 'x');
    assert_string_equal(text_str(&out), "-9223372036854775808");
    struct err err = {0};
    assert_false(text_ok(&out, &err));
    assert_err(&err, ERR_MEMORY, "--memory-limit");
    text_free(&out);
    assert_int_equal(budget.used, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(orders_as_unsigned_bytes),
        cmocka_unit_test(splits_trims_and_finds),
        cmocka_unit_test(reads_digits_and_nothing_else),
        cmocka_unit_test(agrees_with_jansson_on_what_is_utf8),
        cmocka_unit_test(an_overrun_stays_set),
        cmocka_unit_test(codes_integers_as_avro_and_hadoop_do),
        cmocka_unit_test(text_over_its_budget_drops_all_further_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
