#include "seek/avro/container.h"
#include "seek/avro/hudi_schema.h"
#include "seek/avro/json.h"
#include "seek/avro/value.h"
#include "tests/unit/support/check.h"

#define RECORD(name, fields) "{\"type\":\"record\",\"name\":\"" name "\",\"fields\":[" fields "]}"
#define FIELD(name, type) "{\"name\":\"" name "\",\"type\":" type "}"
#define ARRAY(items) "{\"type\":\"array\",\"items\":" items "}"

static struct avro_schema *parse(const char *json) {
    struct err err = {0};
    struct avro_schema *schema = avro_schema_parse(bytes_str(json), NULL, &err);
    assert_ok(schema, &err);
    return schema;
}

/* The datum prints as `expected`, and so does what the tree encodes. */
static void check_json(const char *schema_json, struct bytes datum, const char *expected) {
    struct err err = {0};
    struct avro_schema *schema = parse(schema_json);
    struct text json = {0}, again = {0};
    struct arena arena = {0};
    struct avro_value value;
    assert_ok(avro_to_json(schema, datum, BYTES("row"), &json, &err), &err);
    assert_bytes(text_bytes(&json), expected);
    assert_ok(avro_decode(schema->root, datum, &arena, &value, &err), &err);
    assert_ok(avro_encode(schema->root, &value, &again, &err), &err);
    json.len = 0;
    assert_ok(avro_to_json(schema, text_bytes(&again), BYTES("row"), &json, &err), &err);
    assert_bytes(text_bytes(&json), expected);
    text_free(&json);
    text_free(&again);
    arena_free(&arena);
    avro_schema_release(schema);
}

static void check_refused(const char *schema_json, struct bytes datum, enum err_kind kind,
                          const char *words) {
    struct avro_schema *schema = parse(schema_json);
    struct err printing = {0}, decoding = {0};
    struct text json = {0};
    struct arena arena = {0};
    struct avro_value value;
    assert_false(avro_to_json(schema, datum, BYTES(""), &json, &printing));
    assert_err(&printing, kind, words);
    assert_int_equal(json.len, 0);
    assert_false(avro_decode(schema->root, datum, &arena, &value, &decoding));
    assert_err(&decoding, kind, words);
    text_free(&json);
    arena_free(&arena);
    avro_schema_release(schema);
}

static void check_bad_schema(const char *json, enum err_kind kind, const char *words) {
    struct err err = {0};
    assert_null(avro_schema_parse(bytes_str(json), NULL, &err));
    assert_err(&err, kind, words);
}

static void prints_primitives(void **state) {
    (void)state;
    check_json("\"long\"", BYTES("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"),
               "-9223372036854775808");
    check_json("\"double\"", BYTES("\x9a\x99\x99\x99\x99\x99\xb9\x3f"), "0.1");
    check_json("\"double\"", BYTES("\0\0\0\0\0\0\0\x80"), "-0.0");
    check_json("\"double\"", BYTES("\0\0\0\0\0\0\xf0\xff"), "\"-Infinity\"");
    check_json("\"float\"", BYTES("\0\0\xc0\x7f"), "\"NaN\"");
    check_json("\"float\"", BYTES("\0\0\xc0\x3f"), "1.5");
    check_json("\"bytes\"", BYTES("\x04\xff\x00"), "\"/wA=\"");
    check_json("[\"null\",\"string\"]", BYTES("\x02\x04\"\n"), "\"\\\"\\n\"");
    check_json("{\"type\":\"enum\",\"name\":\"E\",\"symbols\":[\"A\",\"B\"]}", BYTES("\x02"),
               "\"B\"");
    check_json("{\"type\":\"fixed\",\"name\":\"F\",\"size\":1}", BYTES("a"), "\"YQ==\"");
}

static void reads_collections_in_several_blocks(void **state) {
    (void)state;
    check_json(ARRAY("\"int\""), BYTES("\x02\x06\x03\x04\x36\x01\x00"), "[3,27,-1]");
    check_json("{\"type\":\"map\",\"values\":\"boolean\"}", BYTES("\x02\x02x\x01\x02\x02y\0\0"),
               "{\"x\":true,\"y\":false}");
}

static void fills_in_only_the_empty_outer_key(void **state) {
    (void)state;
    const char *list = RECORD("a.L", FIELD("key", "\"string\"") "," FIELD("n", "[\"null\",\"L\"]"));
    check_json(list, BYTES("\0\x02\0\0"), "{\"key\":\"row\",\"n\":{\"key\":\"\",\"n\":null}}");
    check_json(list, BYTES("\x02k\0"), "{\"key\":\"k\",\"n\":null}");
}

static void reads_a_file_list_with_the_hudi_schema(void **state) {
    (void)state;
    check_json(hudi_metadata_schema, BYTES("\0\0\0\0\0\0\x04\x02\x02\x02x\xf2\x11\0\0\0\0\0\0"),
               "{\"_hoodie_commit_time\":null,\"_hoodie_commit_seqno\":null,"
               "\"_hoodie_record_key\":null,\"_hoodie_partition_path\":null,"
               "\"_hoodie_file_name\":null,\"key\":\"row\",\"type\":2,"
               "\"filesystemMetadata\":{\"x\":{\"size\":1145,\"isDeleted\":false}},"
               "\"BloomFilterMetadata\":null,\"ColumnStatsMetadata\":null,"
               "\"recordIndexMetadata\":null,\"SecondaryIndexMetadata\":null}");
}

static void refuses_damaged_data(void **state) {
    (void)state;
    check_refused("\"string\"", BYTES("\x06xy"), ERR_CORRUPT, "does not match");
    check_refused("\"string\"", BYTES("\x01"), ERR_CORRUPT, "does not match");
    check_refused("\"int\"", BYTES("\x02\x02"), ERR_CORRUPT, "does not match");
    check_refused("\"int\"", BYTES("\x80\x80\x80\x80\x10"), ERR_CORRUPT, "does not match");
    check_refused("\"boolean\"", BYTES("\x02"), ERR_CORRUPT, "does not match");
    check_refused("[\"null\",\"int\"]", BYTES("\x04"), ERR_CORRUPT, "does not match");
}

static void refuses_data_that_would_explode(void **state) {
    (void)state;
    check_refused(ARRAY("\"null\""), BYTES("\xfe\xff\xff\xff\xff\xff\xff\xff\x7f\0"), ERR_CORRUPT,
                  "more items");
    check_refused(RECORD("R", FIELD("r", "\"R\"")), BYTES(""), ERR_LIMIT, "64 deep");

    /* Each record holds the one before it twice: 2^50 values in no bytes. */
    struct text json = {0};
    for (int i = 50; i > 0; i--)
        text_printf(&json, "{\"type\":\"record\",\"name\":\"R%d\",\"fields\":[%s", i,
                    "{\"name\":\"a\",\"type\":");
    text_puts(&json, RECORD("R0", ""));
    for (int i = 0; i < 50; i++)
        text_printf(&json, "}," FIELD("b", "\"R%d\"") "]}", i);
    check_refused(text_str(&json), BYTES(""), ERR_CORRUPT, "more items");
    text_free(&json);
}

static void refuses_bad_schemas(void **state) {
    (void)state;
    check_bad_schema("", ERR_CORRUPT, "not JSON");
    check_bad_schema("\"Missing\"", ERR_CORRUPT, "undefined type \"Missing\"");
    check_bad_schema("[[\"int\"]]", ERR_CORRUPT, "another union");
    check_bad_schema("{\"type\":\"record\",\"name\":\"R\"}", ERR_CORRUPT, "no fields");
    check_bad_schema("{\"type\":\"fixed\",\"name\":\"F\",\"size\":-1}", ERR_CORRUPT, "size");
}

static void limits_schemas_to_64_levels(void **state) {
    (void)state;
    for (int depth = 64; depth <= 65; depth++) {
        struct text json = {0};
        for (int i = 0; i < depth; i++)
            text_puts(&json, "{\"type\":\"array\",\"items\":");
        text_puts(&json, "\"int\"");
        for (int i = 0; i < depth; i++)
            text_putc(&json, '}');
        if (depth == 64)
            check_json(text_str(&json), BYTES("\0"), "[]");
        else
            check_bad_schema(text_str(&json), ERR_LIMIT, "64 deep");
        text_free(&json);
    }
}

static void reads_a_container_and_refuses_each_truncation(void **state) {
    (void)state;
    struct bytes file = BYTES("Obj\x01\x02\x16"
                              "avro.schema\x0a\"int\"\0"
                              "0123456789abcdef\x02\x02\x54"
                              "0123456789abcdef");
    struct text json = {0};
    for (size_t len = 0; len < file.len; len++) {
        struct err err = {0};
        assert_false(avro_container_to_json(bytes_head(file, len), &json, &err));
        assert_err(&err, ERR_CORRUPT, "cut short");
    }
    struct err err = {0};
    assert_ok(avro_container_to_json(file, &json, &err), &err);
    assert_bytes(text_bytes(&json), "42");
    text_free(&json);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(prints_primitives),
        cmocka_unit_test(reads_collections_in_several_blocks),
        cmocka_unit_test(fills_in_only_the_empty_outer_key),
        cmocka_unit_test(reads_a_file_list_with_the_hudi_schema),
        cmocka_unit_test(refuses_damaged_data),
        cmocka_unit_test(refuses_data_that_would_explode),
        cmocka_unit_test(refuses_bad_schemas),
        cmocka_unit_test(limits_schemas_to_64_levels),
        cmocka_unit_test(reads_a_container_and_refuses_each_truncation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
