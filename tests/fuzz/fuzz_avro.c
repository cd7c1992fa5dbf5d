/* Avro schemas, data and containers. The input is a container, or a schema and then a datum. */
#include "seek/avro/container.h"
#include "seek/avro/json.h"
#include "seek/avro/value.h"
#include "tests/fuzz/support/fuzz.h"

#define FIELD(name, type) "{\"name\":\"" name "\",\"type\":" type "}"
#define RECORD(fields)                                                                             \
    "{\"type\":\"record\",\"name\":\"r\",\"namespace\":\"n\",\"fields\":[" fields "]}"
#define LIST RECORD(FIELD("key", "\"string\"") "," FIELD("next", "[\"null\",\"n.r\"]"))
#define LIST_DATUM "\x00\x02\x02k\x00"
#define SYNC "0123456789abcdef"

void fuzz_seeds(void) {
    seed(BYTES(LIST PART LIST_DATUM));
    seed(BYTES(
        "{\"type\":\"map\",\"values\":{\"type\":\"array\",\"items\":[\"int\",\"bytes\"]}}" PART
        "\x02\x02k\x03\x0a\x00\x54\x02\x02\xff\x00\x00"));
    seed(BYTES(RECORD(FIELD("f", "\"float\"") "," FIELD("d", "\"double\"") "," FIELD(
        "b", "\"boolean\"")) PART "\0\0\x80\x7f\0\0\0\0\0\0\xf8\x3f\1"));
    seed(BYTES("[{\"type\":\"enum\",\"name\":\"e\",\"symbols\":[\"A\",\"B\"]},{\"type\":\"fixed\","
               "\"name\":\"x\",\"size\":2,\"logicalType\":\"decimal\",\"scale\":1}]" PART
               "\2\1\2"));

    struct text container = {0};
    text_put(&container, BYTES("Obj\1\4\x14"
                               "avro.codec\x08null\x16"
                               "avro.schema"));
    text_zigzag(&container, strlen(LIST));
    text_put(&container, BYTES(LIST "\0" SYNC "\2\x0a" LIST_DATUM SYNC));
    seed_text(&container);
}

static bool to_json(const struct avro_schema *schema, struct bytes datum, struct text *json) {
    struct err err = {0};
    bool ok = outcome(avro_to_json(schema, datum, BYTES("row"), json, &err), &err);
    if (ok)
        require_json(text_bytes(json));
    return ok;
}

/* The two decoders agree on what is sound. */
static void check_datum(const struct avro_schema *schema, struct bytes datum) {
    struct err err = {0};
    struct text json = {0}, encoded = {0};
    struct avro_value value;
    bool is_sound = to_json(schema, datum, &json);
    bool decoded = outcome(avro_decode(schema->root, datum, &scratch, &value, &err), &err);
    require(decoded == is_sound || scratch.failed);
    if (decoded)
        outcome(avro_encode(schema->root, &value, &encoded, &err), &err);
    text_free(&encoded);
    text_free(&json);
}

void fuzz_one(struct bytes input) {
    struct err err = {0};
    if (avro_is_container(input)) {
        struct text json = {.budget = scratch.budget};
        if (outcome(avro_container_to_json(input, &json, &err), &err))
            require_json(text_bytes(&json));
        text_free(&json);
        return;
    }
    struct avro_schema *schema = avro_schema_parse(take_part(&input), scratch.budget, &err);
    if (outcome(schema, &err))
        check_datum(schema, input);
    avro_schema_release(schema);
}
