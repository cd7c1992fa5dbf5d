/* Escaping, encodings, queries and saved text. Jansson, Expat and OpenSSL are the references. */
#include "tests/unit/support/check.h"

#include <jansson.h>
#include <openssl/evp.h>

#include "base/encode.h"
#include "base/escape.h"
#include "base/params.h"
#include "base/saved_text.h"
#include "proxy/http/s3_xml.h"
#include "tests/unit/support/dice.h"

typedef void writer(struct text *, struct bytes);

static void assert_writes(writer *write, struct bytes value, const char *expected) {
    struct text out = {0};
    write(&out, value);
    assert_bytes(text_bytes(&out), expected);
    text_free(&out);
}

#define REPLACED "\xef\xbf\xbd"

static void json_reads_back_as_it_was(void **state) {
    (void)state;
    struct text value = {0}, out = {0};
    for (int c = 0; c < 128; c++)
        text_putc(&value, c);
    text_puts(&value, "\xc3\xa9\xe2\x80\xa8\xf0\x9f\x98\x80");
    text_json_string(&out, text_bytes(&value));
    json_t *read = json_loads(text_str(&out), JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    assert_int_equal(json_string_length(read), value.len);
    assert_memory_equal(json_string_value(read), value.ptr, value.len);
    json_decref(read);
    text_free(&out);
    text_free(&value);
    assert_writes(text_json_string, BYTES("\xffz\xc3"), "\"" REPLACED "z" REPLACED "\"");
}

static void json_finds_any_special_byte_at_any_place(void **state) {
    (void)state;
    uint8_t text[25];
    for (size_t length = 1; length <= sizeof text; length++)
        for (size_t at = 0; at < length; at++)
            for (int byte = 0; byte <= UINT8_MAX; byte++) {
                memset(text, 'a', length);
                text[at] = (uint8_t)byte;
                bool is_special = byte < ' ' || byte > 127 || byte == '"' || byte == '\\';
                assert_int_equal(json_plain_length(bytes_of(text, length)),
                                 is_special ? at : length);
            }
}

static void keep_text(void *out, const struct xml_element *element) {
    text_put(out, element->text);
}

static void assert_xml_reads_as(struct bytes value, const char *expected) {
    struct text document = {0}, read = {0};
    text_puts(&document, "<a>");
    text_xml(&document, value);
    text_puts(&document, "</a>");
    struct err err = {0};
    assert_ok(xml_visit(text_bytes(&document), keep_text, &read, &err), &err);
    assert_bytes(text_bytes(&read), expected);
    text_free(&read);
    text_free(&document);
}

static void xml_reads_back_or_is_replaced(void **state) {
    (void)state;
    assert_xml_reads_as(BYTES("<b c='\"'>&amp;]]>\t\r\n\xc3\xa9"),
                        "<b c='\"'>&amp;]]>\t\r\n\xc3\xa9");
    assert_xml_reads_as(BYTES("\0\x1b\xff"), REPLACED REPLACED REPLACED);
    /* U+FFFE and U+FFFF are sound UTF-8, but no characters of XML. */
    assert_xml_reads_as(BYTES("\xef\xbf\xbe\xef\xbf\xbf"), REPLACED REPLACED);
}

static void csv_fields_stay_text(void **state) {
    (void)state;
    assert_writes(text_csv_field, BYTES("a b"), "a b");
    assert_writes(text_csv_field, BYTES("a,\"b\"\n"), "\"a,\"\"b\"\"\n\"");
    assert_writes(text_csv_field, BYTES("a;b"), "\"a;b\"");
    assert_writes(text_csv_field, BYTES("=1+1"), "'=1+1");
    assert_writes(text_csv_field, BYTES(" @SUM(1,2)"), "\"' @SUM(1,2)\"");
}

static void terminals_get_no_control_characters(void **state) {
    (void)state;
    assert_writes(text_printable, BYTES("\x1b[2J\x7f\xc2\x9b\xc3\xa9\xff"),
                  "\\x1b[2J\\x7f\\xc2\\x9b\xc3\xa9\\xff");
    assert_string_equal(quoted(BYTES("a\n")).text, "\"a\\x0a\"");
    uint8_t long_value[300];
    memset(long_value, '\n', sizeof long_value);
    struct quoted cut = quoted(bytes_of(long_value, sizeof long_value));
    assert_true(bytes_ends_with(bytes_str(cut.text), BYTES("\\x0a...\"")));
}

static void base64_agrees_with_openssl(void **state) {
    (void)state;
    struct dice dice = {1};
    for (size_t size = 0; size <= 60; size++) {
        uint8_t value[60], expected[81];
        for (size_t i = 0; i < size; i++)
            value[i] = (uint8_t)dice_next(&dice);
        EVP_EncodeBlock(expected, value, (int)size);
        assert_writes(text_base64, bytes_of(value, size), (const char *)expected);
        struct text decoded = {0};
        assert_true(text_base64_decode(&decoded, bytes_str((const char *)expected)));
        assert_true(bytes_equal(text_bytes(&decoded), bytes_of(value, size)));
        text_free(&decoded);
    }
    struct text out = {0};
    assert_true(text_base64_decode(&out, BYTES("-_8")));
    assert_bytes(text_bytes(&out), "\xfb\xff");
    const char *wrong[] = {"A", "AA A", "A=AA", "AA===", "AAAAA"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_false(text_base64_decode(&out, bytes_str(wrong[i])));
    text_free(&out);
}

static void percent_and_hex(void **state) {
    (void)state;
    assert_writes(text_percent_encode, BYTES("aZ0-._~ +/*\xc3\0"), "aZ0-._~%20%2B%2F%2A%C3%00");
    assert_writes(text_percent_encode_path, BYTES("/a b/%"), "/a%20b/%25");
    uint8_t out[32];
    assert_bytes(bytes_of(out, percent_decode(out, BYTES("%zz%4+%2b%2541%"), false)),
                 "%zz%4++%41%");
    assert_bytes(bytes_of(out, percent_decode(out, BYTES("a+%41"), true)), "a A");
    hex_encode((char *)out, BYTES("\0\x9f\xff"));
    assert_string_equal(out, "009fff");
}

static void queries_keep_order_repeats_and_nuls(void **state) {
    (void)state;
    struct arena arena = {0};
    struct params params = {0};
    assert_true(params_parse_query(&params, &arena, BYTES("k=a+b&&lookup&%6b=%2B=%00&"), true));
    assert_int_equal(params.count, 3);
    assert_string_equal(params_get(&params, "k"), "a b");
    assert_string_equal(params_get(&params, "lookup"), "");
    assert_null(params_get(&params, "K"));
    assert_bytes(params.items[2].name, "k");
    assert_true(bytes_equal(params.items[2].value, BYTES("+=\0")));
    assert_true(params.items[0].had_plus && !params.items[2].had_plus);

    assert_true(params_parse_query(&params, &arena, BYTES("v=a+b"), false));
    assert_string_equal(params_get(&params, "v"), "a+b");
    arena_free(&arena);
}

/* `lines` has a bar after each. */
static void assert_lines(struct bytes saved, const char *lines) {
    struct text storage = {0}, seen = {0};
    struct err err = {0};
    struct bytes rest;
    assert_ok(saved_text_decode(saved, &storage, &rest, &err), &err);
    for (struct bytes line; saved_text_line(&rest, &line);)
        text_printf(&seen, "%.*s|", BYTES_ARG(line));
    assert_bytes(text_bytes(&seen), lines);
    text_free(&seen);
    text_free(&storage);
}

static void saved_text_reads_the_same_however_it_was_saved(void **state) {
    (void)state;
    const char *lines = "x||\xf0\x9f\x98\x80|";
    assert_lines(BYTES("x\n\n\xf0\x9f\x98\x80"), lines);
    assert_lines(BYTES("\xef\xbb\xbfx\r\n\r\n\xf0\x9f\x98\x80\r\n"), lines);
    assert_lines(BYTES("x\r\r\xf0\x9f\x98\x80\r"), lines);
    assert_lines(BYTES("\xff\xfex\0\n\0\n\0\x3d\xd8\x00\xde"), lines);
    assert_lines(BYTES("\xfe\xff\0x\0\n\0\n\xd8\x3d\xde\x00"), lines);
    assert_lines(BYTES("\xff\xfe"), "");

    struct text storage = {0};
    struct err err = {0};
    struct bytes text;
    assert_false(saved_text_decode(BYTES("\xff\xfex\0\x3d\xd8x\0"), &storage, &text, &err));
    assert_err(&err, ERR_INVALID, "byte 4");
    text_free(&storage);
}

static void an_endless_file_is_refused(void **state) {
    (void)state;
    struct text content = {0};
    struct err err = {0};
    assert_false(read_whole_file("/dev/zero", MIB, &content, &err));
    assert_err(&err, ERR_LIMIT, "1.0 MiB");
    text_free(&content);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_reads_back_as_it_was),
        cmocka_unit_test(json_finds_any_special_byte_at_any_place),
        cmocka_unit_test(xml_reads_back_or_is_replaced),
        cmocka_unit_test(csv_fields_stay_text),
        cmocka_unit_test(terminals_get_no_control_characters),
        cmocka_unit_test(base64_agrees_with_openssl),
        cmocka_unit_test(percent_and_hex),
        cmocka_unit_test(queries_keep_order_repeats_and_nuls),
        cmocka_unit_test(saved_text_reads_the_same_however_it_was_saved),
        cmocka_unit_test(an_endless_file_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
